#pragma once

#include <Eigen/Core>

namespace shape::bayes {

using Vector = Eigen::VectorXd;

/// A set of points is a matrix with one point in each column.
using Matrix = Eigen::MatrixXd;

inline void append_columns(Matrix& matrix, const Matrix& more) {
  matrix.conservativeResize(Eigen::NoChange, matrix.cols() + more.cols());
  matrix.rightCols(more.cols()) = more;
}

}  // namespace shape::bayes
