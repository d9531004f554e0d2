#include "bayes/cholesky.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.hpp"

// Eigen's solvers repack L on every call, which costs more than solving for a few columns does.
namespace shape::bayes {
namespace {

using Eigen::Index;

/// Right-hand sides, transposed, so that each element of L serves all of them in one operation.
template <int Width>
using Panel = Eigen::Array<double, Width, Eigen::Dynamic>;

/// With AVX2, these fill 12 of the 16 vector registers.
constexpr int kWidest = 12;
constexpr int kUnknownsAtOnce = 4;

enum class Sweep { forward, backward };

/// Finds `Count` unknowns from `top` on, given the unknowns from `first` up to `end`.
template <Sweep Way, int Count, int Width>
void solve_unknowns(const Matrix& factor, Panel<Width>& panel, Index top, Index first, Index end) {
  std::array<Eigen::Array<double, Width, 1>, Count> rest;
#pragma GCC unroll 4
  for (int i = 0; i < Count; ++i) rest[i] = panel.col(top + i);
  for (Index k = first; k < end; ++k) {
#pragma GCC unroll 4
    for (int i = 0; i < Count; ++i) rest[i] -= factor(k, top + i) * panel.col(k);
  }
#pragma GCC unroll 4
  for (int i = 0; i < Count; ++i) panel.col(top + i) = rest[i];

  const auto in_turn = [&](int i) { return top + (Way == Sweep::forward ? i : Count - 1 - i); };
  for (int i = 0; i < Count; ++i) {
    const Index k = in_turn(i);
    for (int j = 0; j < i; ++j) panel.col(k) -= factor(in_turn(j), k) * panel.col(in_turn(j));
    panel.col(k) *= 1 / factor(k, k);
  }
}

/// Solves with the part of L, or backward of Lᵀ, that runs from `first` up to `end`.
template <Sweep Way, int Width>
void solve_panel(const Matrix& factor, Panel<Width>& panel, Index first, Index end) {
  const auto solve_next = [&]<int Count>(Index done) {
    if constexpr (Way == Sweep::forward) {
      solve_unknowns<Way, Count>(factor, panel, first + done, first, first + done);
    } else {
      solve_unknowns<Way, Count>(factor, panel, end - done - Count, end - done, end);
    }
  };
  Index done = 0;
  for (; done < (end - first) % kUnknownsAtOnce; ++done) solve_next.template operator()<1>(done);
  for (; done < end - first; done += kUnknownsAtOnce) {
    solve_next.template operator()<kUnknownsAtOnce>(done);
  }
}

template <Sweep Way, int Width = kWidest>
void solve_columns(const Matrix& factor, Eigen::Ref<Matrix> columns) {
  if constexpr (Width > 4) {
    if (columns.cols() <= Width - 4) return solve_columns<Way, Width - 4>(factor, columns);
  }
  Panel<Width> panel = Panel<Width>::Zero(Width, columns.rows());
  for (Index first = 0; first < columns.cols(); first += Width) {
    const Index count = std::min<Index>(Width, columns.cols() - first);
    for (Index i = 0; i < count; ++i) panel.row(i) = columns.col(first + i);
    solve_panel<Way>(factor, panel, 0, factor.rows());
    for (Index i = 0; i < count; ++i) columns.col(first + i) = panel.row(i);
  }
}

}  // namespace

// Each band of rows of L comes from a solve with the rows above it.
Cholesky::Cholesky(Matrix lower) : factor_(std::move(lower)) {
  const Index size = factor_.rows();
  Panel<kWidest> band(kWidest, size);
  for (Index top = 0; top < size; top += kWidest) {
    const Index rows = std::min<Index>(kWidest, size - top);
    band.setZero();
    band.topLeftCorner(rows, top + rows) = factor_.block(top, 0, rows, top + rows);
    solve_panel<Sweep::forward>(factor_, band, 0, top);

    for (Index row = 0; row < rows; ++row) {
      Eigen::Array<double, kWidest, 1> rest = band.col(top + row);
      for (Index k = 0; k < top + row; ++k) rest -= band(row, k) * band.col(k);
      if (!(rest[row] > 0)) {
        throw Error("the optimiser's covariance of {} points is not positive definite", size);
      }
      rest.head(row).setZero();
      band.col(top + row) = rest / std::sqrt(rest[row]);
      const auto found = band.row(row).head(top + row + 1);
      factor_.col(top + row).head(found.size()) = found;
    }
    for (Index k = 0; k < top + rows; ++k) {
      const Index below = std::min(rows, top + rows - k);
      factor_.col(k).segment(top + rows - below, below) = band.col(k).segment(rows - below, below);
    }
  }
}

void Cholesky::append(const Vector& row, double diagonal) {
  const Index size = factor_.rows();
  factor_.conservativeResize(size + 1, size + 1);
  factor_.col(size) << row, diagonal;
  factor_.row(size).head(size) = row;
}

Matrix Cholesky::whiten(Matrix columns) const {
  solve_columns<Sweep::forward>(factor_, columns);
  return columns;
}

Matrix Cholesky::back_substitute(Matrix columns) const {
  solve_columns<Sweep::backward>(factor_, columns);
  return columns;
}

// From row j down, column j of the inverse depends only on the corner of L that starts at (j, j).
// Solving in such corners takes a third of the work of a solve against the whole identity.
Matrix Cholesky::lower_inverse() const {
  const Index size = factor_.rows();
  Matrix inverse(size, size);
  Panel<kWidest> panel(kWidest, size);
  for (Index first = 0; first < size; first += kWidest) {
    const Index count = std::min<Index>(kWidest, size - first);
    panel.setZero();
    panel.middleCols(first, count).matrix().setIdentity();
    solve_panel<Sweep::forward>(factor_, panel, first, size);
    solve_panel<Sweep::backward>(factor_, panel, first, size);
    inverse.block(first, first, size - first, count) =
        panel.topRightCorner(count, size - first).transpose();
  }
  return inverse;
}

double Cholesky::log_determinant() const { return 2 * factor_.diagonal().array().log().sum(); }

}  // namespace shape::bayes
