#include "bayes/matern.hpp"

#include <cmath>

namespace shape::bayes {
namespace {

using Array = Eigen::ArrayXd;

/// One point in each row, so that loops over points vectorise, and in units of length / √5.
Matrix scaled_rows(const Matrix& points, const Vector& lengths) {
  return points.transpose() * (std::sqrt(5.0) * lengths.cwiseInverse()).asDiagonal();
}

Array distances(const Eigen::Ref<const Matrix>& rows, const Matrix& others, Eigen::Index other) {
  const auto offset = [&](int axis) { return rows.col(axis).array() - others(other, axis); };
  Array squared = Array::Zero(rows.rows());
  int axis = 0;
  for (; axis + 4 <= rows.cols(); axis += 4) {  // fewer passes over the sums
    squared += offset(axis).square() + offset(axis + 1).square() + offset(axis + 2).square() +
               offset(axis + 3).square();
  }
  for (; axis < rows.cols(); ++axis) squared += offset(axis).square();
  squared = squared.sqrt();
  return squared;
}

Array correlation(const Array& distance, const Array& decay) {
  return (1 + distance + distance.square() * (1.0 / 3)) * decay;
}

/// −(d correlation / d distance) / distance, which is finite at zero.
Array slope(const Array& distance, const Array& decay) {
  return (1 + distance) * decay * (1.0 / 3);
}

}  // namespace

Matrix Matern::covariance(const Matrix& rows, const Matrix& columns) const {
  const Matrix left = scaled_rows(rows, lengths);
  const Matrix right = scaled_rows(columns, lengths);
  Matrix result(rows.cols(), columns.cols());
  for (int j = 0; j < result.cols(); ++j) {
    const Array distance = distances(left, right, j);
    result.col(j) = variance * correlation(distance, (-distance).exp());
  }
  return result;
}

Matrix Matern::lower_covariance(const Matrix& points) const {
  const Matrix rows = scaled_rows(points, lengths);
  const Eigen::Index count = points.cols();
  Matrix result(count, count);
  for (int j = 0; j < count; ++j) {
    const Array distance = distances(rows.bottomRows(count - j), rows, j);
    result.col(j).tail(count - j) = variance * correlation(distance, (-distance).exp());
  }
  return result;
}

Matrix Matern::point_gradients(const Matrix& others, const Matrix& points,
                               const Matrix& weights) const {
  const Matrix left = scaled_rows(others, lengths);
  const Matrix right = scaled_rows(points, lengths);
  Matrix gradients(points.rows(), points.cols());
  for (int j = 0; j < points.cols(); ++j) {
    const Array distance = distances(left, right, j);
    const Array pull = weights.col(j).array() * slope(distance, (-distance).exp());
    for (int axis = 0; axis < points.rows(); ++axis) {
      gradients(axis, j) = (pull * (left.col(axis).array() - right(j, axis))).sum();
    }
  }
  return (variance * std::sqrt(5.0) * lengths.cwiseInverse()).asDiagonal() * gradients;
}

Matern::LengthDerivatives Matern::length_derivatives(const Matrix& points, const Matrix& symmetric,
                                                     const Vector& vector) const {
  const Matrix rows = scaled_rows(points, lengths);
  const Eigen::Index count = rows.rows();
  LengthDerivatives result{Vector::Zero(rows.cols()), Matrix::Zero(count, rows.cols())};
  for (int j = 0; j + 1 < count; ++j) {
    const Eigen::Index later = count - j - 1;
    const Array distance = distances(rows.bottomRows(later), rows, j);
    const Array pull = variance * slope(distance, (-distance).exp());
    for (int axis = 0; axis < rows.cols(); ++axis) {
      const double* coordinate = &rows(j, axis);
      const double* weight = &symmetric(j, j);
      const double* element = &vector[j];
      double* product = &result.products(j, axis);
      const double own_coordinate = *coordinate;
      const double own_element = *element;
      double trace = 0;
      double own_product = 0;
#pragma omp simd reduction(+ : trace, own_product)
      for (Eigen::Index i = 1; i <= later; ++i) {
        const double offset = coordinate[i] - own_coordinate;
        const double derivative = pull[i - 1] * offset * offset;
        trace += derivative * weight[i];
        own_product += derivative * element[i];
        product[i] += derivative * own_element;
      }
      result.traces[axis] += 2 * trace;
      *product += own_product;
    }
  }
  return result;
}

}  // namespace shape::bayes
