#pragma once

#include <array>

#include "kernels/host/floats.hpp"

// Along one axis, y = Aᵀ[(G·filter) ⊙ (Bᵀ·x)] gives 4 outputs from 6 inputs. The six products are
// those of polynomials at 0, ±a, ±b and infinity.
namespace shape::kernels::winograd {
namespace {

// The textbook's 1 and 2 round several times worse.
constexpr float kA = 0.625F;
constexpr float kB = 1.5F;
constexpr float kA2 = kA * kA;
constexpr float kB2 = kB * kB;
// One over the product of a point's distances to the others.
constexpr float kAtZero = 1 / (kA2 * kB2);
constexpr float kAtA = 1 / (2 * kA2 * (kA2 - kB2));
constexpr float kAtB = 1 / (2 * kB2 * (kB2 - kA2));

template <int kSize>
using Line = std::array<Floats, kSize>;

/// Bᵀ.
inline Line<6> spread_input(const Line<6>& d) {
  const Floats even_a = d[4] - kB2 * d[2];
  const Floats odd_a = d[3] - kB2 * d[1];
  const Floats even_b = d[4] - kA2 * d[2];
  const Floats odd_b = d[3] - kA2 * d[1];
  return {kA2 * kB2 * d[0] - (kA2 + kB2) * d[2] + d[4],
          even_a + kA * odd_a,
          even_a - kA * odd_a,
          even_b + kB * odd_b,
          even_b - kB * odd_b,
          kA2 * kB2 * d[1] - (kA2 + kB2) * d[3] + d[5]};
}

/// G.
inline Line<6> spread_filter(const Line<3>& g) {
  const Floats even_a = kAtA * g[0] + kAtA * kA2 * g[2];
  const Floats even_b = kAtB * g[0] + kAtB * kB2 * g[2];
  return {kAtZero * g[0],
          even_a + kAtA * kA * g[1],
          even_a - kAtA * kA * g[1],
          even_b + kAtB * kB * g[1],
          even_b - kAtB * kB * g[1],
          g[2]};
}

/// Gᵀ.
inline Line<3> gather_filter(const Line<6>& u) {
  const Floats sum_a = u[1] + u[2];
  const Floats sum_b = u[3] + u[4];
  return {kAtZero * u[0] + kAtA * sum_a + kAtB * sum_b,
          kAtA * kA * (u[1] - u[2]) + kAtB * kB * (u[3] - u[4]),
          u[5] + kAtA * kA2 * sum_a + kAtB * kB2 * sum_b};
}

/// A.
inline Line<6> spread_output(const Line<4>& y) {
  const Floats even_a = y[0] + kA2 * y[2];
  const Floats odd_a = y[1] + kA2 * y[3];
  const Floats even_b = y[0] + kB2 * y[2];
  const Floats odd_b = y[1] + kB2 * y[3];
  return {y[0], even_a + kA * odd_a, even_a - kA * odd_a, even_b + kB * odd_b, even_b - kB * odd_b,
          y[3]};
}

/// Aᵀ.
inline Line<4> gather_output(const Line<6>& m) {
  const Floats sum_a = m[1] + m[2];
  const Floats sum_b = m[3] + m[4];
  const Floats gap_a = m[1] - m[2];
  const Floats gap_b = m[3] - m[4];
  return {m[0] + sum_a + sum_b, kA * gap_a + kB * gap_b, kA2 * sum_a + kB2 * sum_b,
          m[5] + kA2 * kA * gap_a + kB2 * kB * gap_b};
}

/// Applies `along` down the columns and then along the rows of a square. `read` and `write` number
/// their squares' cells row by row.
template <int kIn, int kOut, Line<kOut> (*along)(const Line<kIn>&)>
inline void transform(const auto& read, const auto& write) {
  Line<kOut> columns[kIn];
  for (int j = 0; j < kIn; ++j) {
    Line<kIn> column;
    for (int i = 0; i < kIn; ++i) column[i] = read(i * kIn + j);
    columns[j] = along(column);
  }
  for (int i = 0; i < kOut; ++i) {
    Line<kIn> row;
    for (int j = 0; j < kIn; ++j) row[j] = columns[j][i];
    const Line<kOut> result = along(row);
    for (int j = 0; j < kOut; ++j) write(i * kOut + j, result[j]);
  }
}

}  // namespace
}  // namespace shape::kernels::winograd
