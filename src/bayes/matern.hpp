#pragma once

#include "bayes/matrix.hpp"

namespace shape::bayes {

/// The Matérn-5/2 covariance, with a length scale for each coordinate.
struct Matern {
  Vector lengths;
  double variance = 1;

  /// The covariance of each point of `rows` with each point of `columns`.
  Matrix covariance(const Matrix& rows, const Matrix& columns) const;

  /// The lower triangle of covariance(points, points); the rest is not set.
  Matrix lower_covariance(const Matrix& points) const;

  /// For each point j, the gradient of Σᵢ weightsᵢⱼ · k(othersᵢ, point) with respect to it.
  Matrix point_gradients(const Matrix& others, const Matrix& points, const Matrix& weights) const;

  /// Of the derivative D of covariance(points, points) by the logarithm of each length:
  struct LengthDerivatives {
    Vector traces;    ///< trace(D · symmetric)
    Matrix products;  ///< D · vector, a column each
  };
  /// Only the lower triangle of `symmetric` is read.
  LengthDerivatives length_derivatives(const Matrix& points, const Matrix& symmetric,
                                       const Vector& vector) const;
};

}  // namespace shape::bayes
