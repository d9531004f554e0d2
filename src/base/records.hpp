#pragma once

#include <cmath>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

// Plain data that the LibTorch layers make and the HDF5 layer keeps; neither knows the other.
namespace shape {

struct Array {
  std::vector<int64_t> shape;
  std::vector<float> values;  ///< in row-major order
};
using NamedArrays = std::map<std::string, Array>;

struct StepRecord {
  float loss;
  float gradient_norm;  ///< before clipping; not finite if the step was skipped
};

/// A point on the validation curve.
struct Validation {
  int step;
  double denoising;
};

struct TrainingCounters {
  uint32_t step = 0;
  uint32_t updates = 0;  ///< steps that were not skipped
  float loss_scale = 1;
  uint32_t steps_at_scale = 0;
  uint32_t failures = 0;  ///< skipped steps in a row that a lower loss scale could not have saved
};

/// Scores of a trained model; lower is better.
struct Scores {
  double frechet;    ///< between samples and validation images, in random features
  double denoising;  ///< error of the denoised images on a fixed grid of levels
  double paper;      ///< the model's own training loss on validation images
  /// Only with search.kappa_weight: κ_sap of that loss.
  double kappa = NAN;
  double sparsity = NAN;  ///< like frechet, in how unevenly they spread their finest detail
};

/// What only a whole spectrum can tell. Errors are standard errors over random probes.
struct Bulk {
  double trace = NAN;
  double trace_error = NAN;
  double negative_share = NAN;
  double negative_share_error = NAN;
  /// Quadrature cannot tell the sign of eigenvalues very near zero. Whatever their signs, the
  /// share that the probes see lies between these two.
  double negative_share_low = NAN;
  double negative_share_high = NAN;
};

/// The Hessian on one batch.
struct Spectrum {
  int batch = 0;
  double loss = NAN;
  std::vector<double> eigenvalues;  ///< by falling magnitude
  std::vector<double> residuals;
  int products = 0;
  int converged = 0;
  Bulk bulk;

  /// The paper's spectral anisotropy proxy.
  double kappa() const { return std::abs(eigenvalues.front() / eigenvalues.back()); }
};

}  // namespace shape
