#pragma once

#include <vector>

#include "spectrum/operator.hpp"

namespace shape::spectrum {

struct LanczosOptions {
  int count = 20;
  double tolerance = 0.01;  ///< on each residual, relative to its eigenvalue
  int max_products = 2000;
  uint32_t seed = 0;
};

struct Eigenpairs {
  std::vector<double> values;     ///< by falling magnitude, each as often as it occurs
  std::vector<double> residuals;  ///< ‖Av − λv‖: there is an eigenvalue this near to λ
  at::Tensor vectors;             ///< orthonormal rows
  int products = 0;
  bool converged = false;
};

/// How many vectors of the operator's size largest_eigenpairs() holds.
int basis_size(int count);

/// The eigenpairs of largest magnitude, by thick-restart Lanczos with full reorthogonalisation.
Eigenpairs largest_eigenpairs(const Operator& matrix, const LanczosOptions& options);

}  // namespace shape::spectrum
