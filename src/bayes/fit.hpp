#pragma once

#include "bayes/gaussian_process.hpp"

namespace shape::bayes {

/// The process with the most probable hyperparameters under log-normal priors, which suit points
/// in the unit cube and standardised values.
GaussianProcess fit_process(const Matrix& points, const Vector& values);

}  // namespace shape::bayes
