#include <algorithm>

#include "kernels/host/convolutions.hpp"
#include "kernels/host/product.hpp"
#include "kernels/host/scratch.hpp"

namespace shape::kernels {
namespace {

struct Matrix {
  const float* values;
  int64_t row_stride;
  int64_t column_stride;

  const float* at(int64_t row, int64_t column) const {
    return values + row * row_stride + column * column_stride;
  }
};

constexpr int kColumns = Product::kColumns;

/// A matrix cut into panels of kColumns, each of which is read from start to end.
struct Panels {
  Panels(Matrix b, int64_t depth, int columns)
      : depth(depth), values(scratch.get(depth * (columns + kColumns))) {
#pragma omp parallel for
    for (int column = 0; column < columns; column += kColumns) {
      const int width = std::min(kColumns, columns - column);
      for (int64_t k = 0; k < depth; ++k) {
        for (int j = 0; j < width; j += kPack)
          store(at(k, column) + j, load_strided(b.at(k, column + j), b.column_stride));
      }
    }
  }

  float* at(int64_t row, int column) const { return values + column * depth + row * kColumns; }

  static thread_local inline Scratch scratch;
  int64_t depth;
  float* values;
};

/// c = a·b + bias + residual, in blocks that fit the caches.
void multiply(int64_t rows, int columns, int64_t depth, Matrix a, Matrix b, const float* bias,
              const float* residual, float* c) {
  constexpr int kRows = 16 * Product::kRows;
  constexpr int kDepth = 256;
  const Panels panels(b, depth, columns);
#pragma omp parallel for collapse(2)
  for (int64_t row = 0; row < rows; row += kRows) {
    for (int column = 0; column < columns; column += kColumns) {
      const int height = std::min<int64_t>(kRows, rows - row);
      const int width = std::min(kColumns, columns - column);
      alignas(64) float sums[kRows * kColumns];
      for (int64_t first = 0; first < depth; first += kDepth) {
        const int count = std::min<int64_t>(kDepth, depth - first);
        Product{a.at(row, first), a.row_stride, a.column_stride, panels.at(first, column),
                kColumns,         sums,         kColumns,        count,
                first > 0}(height, width);
      }
      for (int i = 0; i < height; ++i) {
        for (int j = 0; j < width; j += kPack) {
          const int64_t at = (row + i) * columns + column + j;
          store(c + at, load(sums + i * kColumns + j) +
                            (bias ? load(bias + column + j) : Floats{}) +
                            (residual ? load(residual + at) : Floats{}));
        }
      }
    }
  }
}

int64_t pixels(const ConvolutionShape& shape) {
  return int64_t{shape.images} * shape.height * shape.width;
}

void output(const ConvolutionShape& shape, const float* x, const float* filters, const float* bias,
            const float* residual, float* y) {
  multiply(pixels(shape), shape.out, shape.in, {x, shape.in, 1}, {filters, 1, shape.in}, bias,
           residual, y);
}

void input_gradient(const ConvolutionShape& shape, const float* by_y, const float* filters,
                    float* by_x) {
  multiply(pixels(shape), shape.in, shape.out, {by_y, shape.out, 1}, {filters, shape.in, 1},
           nullptr, nullptr, by_x);
}

void filter_gradient(const ConvolutionShape& shape, const float* by_y, const float* x,
                     float* by_filters) {
  // A stretch of pixels at a time, so that all blocks find it in the cache.
  constexpr int64_t kStretch = 512;
  for (int64_t first = 0; first < pixels(shape); first += kStretch) {
    multiply(shape.out, shape.in, std::min(kStretch, pixels(shape) - first),
             {by_y + first * shape.out, 1, shape.out}, {x + first * shape.in, shape.in, 1}, nullptr,
             first > 0 ? by_filters : nullptr, by_filters);
  }
}

}  // namespace

const HostConvolution kPointwise = {output, input_gradient, filter_gradient};

}  // namespace shape::kernels
