#pragma once

#include <cstring>
#include <utility>

#include "kernels/host/floats.hpp"

// Products of matrices that are small and already in the cache. A BLAS would spend as long on
// repacking them as on multiplying.
namespace shape::kernels {
namespace {

/// c = a·b, or c += a·b. The rows of b and c are contiguous. Each sum has the same terms in the
/// same order whatever the registers' width, so all processors round alike.
struct Product {
  static constexpr int kRows = 6;
  static constexpr int kColumns = 4 * kPack;

  const float* a;
  int64_t a_row;    ///< from one row of a to the next
  int64_t a_depth;  ///< and from one column to the next
  const float* b;
  int64_t b_row;
  float* c;
  int64_t c_row;
  int depth;
  bool accumulates;

  /// `columns` is up to kColumns, in whole packs.
  void operator()(int rows, int columns) const {
    int column = 0;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f")) column = wide_strips(rows, columns);
#endif
    if (column < columns) narrow_strips(rows, column, columns);
  }

 private:
#ifdef __x86_64__
  /// Returns how many columns it has done.
  [[gnu::target("avx512f"), gnu::noinline]] int wide_strips(int rows, int columns) const {
    return strips<2 * kPack>(rows, 0, columns);
  }
#endif
  [[gnu::noinline]] void narrow_strips(int rows, int column, int columns) const {
    strips<kPack>(rows, column, columns);
  }

  template <int kLanes>
  [[gnu::always_inline]] int strips(int rows, int column, int columns) const {
    for (; column + 2 * kLanes <= columns; column += 2 * kLanes) strip<kLanes, 2>(rows, column);
    if (column + kLanes <= columns) strip<kLanes, 1>(rows, std::exchange(column, column + kLanes));
    return column;
  }

  template <int kLanes, int kWidth>
  [[gnu::always_inline]] void strip(int rows, int column) const {
    int row = 0;
    for (; row + kRows <= rows; row += kRows) block<kLanes, kRows, kWidth>(row, column);
    if (rows - row >= 4) block<kLanes, 4, kWidth>(std::exchange(row, row + 4), column);
    if (rows - row >= 2) block<kLanes, 2, kWidth>(std::exchange(row, row + 2), column);
    if (rows - row >= 1) block<kLanes, 1, kWidth>(row, column);
  }

  /// A block of c that stays in kHeight × kWidth registers.
  template <int kLanes, int kHeight, int kWidth>
  [[gnu::always_inline]] void block(int row, int column) const {
    using Register [[gnu::vector_size(kLanes * sizeof(float))]] = float;
    const int64_t step = c_row;
    float* out = c + row * step + column;
    Register sums[kHeight][kWidth];
#pragma GCC unroll 6
    for (int i = 0; i < kHeight; ++i) {
      for (int j = 0; j < kWidth; ++j) {
        Register sum{};
        if (accumulates) std::memcpy(&sum, out + i * step + j * kLanes, sizeof sum);
        sums[i][j] = sum;
      }
    }
    const float* left = a + row * a_row;
    const float* right = b + column;
#pragma GCC unroll 2
    for (int k = 0; k < depth; ++k, left += a_depth, right += b_row) {
#pragma GCC unroll 6
      for (int i = 0; i < kHeight; ++i) {
        for (int j = 0; j < kWidth; ++j) {
          Register factors;
          std::memcpy(&factors, right + j * kLanes, sizeof factors);
          sums[i][j] += left[i * a_row] * factors;
        }
      }
    }
#pragma GCC unroll 6
    for (int i = 0; i < kHeight; ++i) {
      for (int j = 0; j < kWidth; ++j) {
        const Register sum = sums[i][j];
        std::memcpy(out + i * step + j * kLanes, &sum, sizeof sum);
      }
    }
  }
};

}  // namespace
}  // namespace shape::kernels
