#pragma once

#include <functional>

#include <gtest/gtest.h>

#include "bayes/gaussian_process.hpp"
#include "bayes/sobol.hpp"

namespace shape::bayes::examples {

inline Matrix points(int dimension, int count, uint32_t seed) {
  return sobol_points(dimension, 0, count, {.seed = seed});
}

/// Independent standard normal values.
inline Vector noise(int count, uint32_t seed) {
  RandomStream random({.seed = seed, .purpose = Purpose::noise});
  Vector values(count);
  for (double& value : values) value = random.normal();
  return values;
}

/// The squared distance of each point from (0.3, 0.3, …).
inline Vector bowl(const Matrix& points) { return (points.array() - 0.3).square().colwise().sum(); }

/// A function of three variables with several hills.
inline Vector waves(const Matrix& points) {
  return (5 * points.row(0).array()).sin() + points.row(1).array() * points.row(2).array();
}

inline Hyperparameters hyperparameters() {
  return {.kernel = {.lengths = Vector{{0.3, 0.7, 1.5}}, .variance = 1.7}, .noise_variance = 0.02};
}

inline GaussianProcess process(int count) {
  const Matrix observed = points(3, count, 1);
  return {observed, waves(observed), hyperparameters()};
}

/// Compares `gradient` with central differences of `function`.
inline void expect_gradient(const std::function<double(const Vector&)>& function, const Vector& at,
                            const Vector& gradient) {
  constexpr double kStep = 1e-6;
  ASSERT_EQ(gradient.size(), at.size());
  for (int i = 0; i < at.size(); ++i) {
    const Vector step = kStep * Vector::Unit(at.size(), i);
    const double slope = (function(at + step) - function(at - step)) / (2 * kStep);
    EXPECT_NEAR(gradient[i], slope, 1e-5 * (1 + gradient.norm())) << "coordinate " << i;
  }
}

}  // namespace shape::bayes::examples
