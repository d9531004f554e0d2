#pragma once

#include "bayes/matrix.hpp"

namespace shape::bayes {

/// The lower triangular L with L·Lᵀ = A, for a symmetric positive definite A.
class Cholesky {
 public:
  /// Of the empty matrix.
  Cholesky() = default;

  /// Reads the lower triangle of A. Throws Error if A is not positive definite.
  explicit Cholesky(Matrix lower);

  /// Grows L by the row (`row`, `diagonal`).
  void append(const Vector& row, double diagonal);

  /// L⁻¹ · columns.
  Matrix whiten(Matrix columns) const;

  /// L⁻ᵀ · columns; after whiten, it completes a solve with A.
  Matrix back_substitute(Matrix columns) const;

  /// The lower triangle of A⁻¹; the rest is not set.
  Matrix lower_inverse() const;

  double log_determinant() const;

 private:
  Matrix factor_;  ///< L below the diagonal and Lᵀ above, so that both solves run down columns
};

}  // namespace shape::bayes
