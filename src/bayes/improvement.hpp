#pragma once

#include "bayes/matrix.hpp"

namespace shape::bayes {

struct LogImprovement {
  double value = 0;
  Vector by_margin;         ///< derivatives of the value
  double by_deviation = 0;  ///< likewise
};

/// log of the mean over i of E[max(0, marginsᵢ + deviation · ε)], for a standard normal ε.
/// It stays finite, with a useful gradient, far beyond where the expectation itself underflows.
LogImprovement log_mean_improvement(const Vector& margins, double deviation);

}  // namespace shape::bayes
