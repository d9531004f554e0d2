#pragma once

#include "base/records.hpp"
#include "spectrum/lanczos.hpp"

namespace shape::spectrum {

struct BulkOptions {
  int probes = 4;  ///< the errors need two
  int steps = 32;  ///< products for each probe
  uint32_t seed = 0;
};

/// By Hutchinson's estimator and stochastic Lanczos quadrature. The `known` pairs count exactly
/// and are kept out of the probes, which takes away most of the variance.
Bulk estimate_bulk(const Operator& matrix, const Eigenpairs& known, const BulkOptions& options);

}  // namespace shape::spectrum
