#include "features/resize.hpp"

#include <algorithm>
#include <cmath>

#include <ATen/ops/zeros.h>

namespace shape::features {
namespace {

// Both filters are separable, so along each axis they are a matrix of `to` × `from` weights.

at::Tensor bilinear_weights(int64_t from, int to) {
  at::Tensor matrix = at::zeros({to, from}, at::kFloat);
  auto weights = matrix.accessor<float, 2>();
  const float scale = static_cast<float>(from) / to;
  for (int i = 0; i < to; ++i) {
    const float place = i * scale;
    const auto before = static_cast<int64_t>(place);
    weights[i][before] = 1 - (place - before);
    weights[i][std::min(before + 1, from - 1)] += place - before;
  }
  return matrix;
}

/// Keys's kernel with a = −1/2.
double cubic(double distance) {
  const double x = std::abs(distance);
  if (x < 1) return (1.5 * x - 2.5) * x * x + 1;
  return x < 2 ? ((2.5 - 0.5 * x) * x - 4) * x + 2 : 0;
}

at::Tensor bicubic_weights(int64_t from, int to) {
  constexpr double kFixedPoint = 1 << 22;
  const at::Tensor matrix = at::zeros({to, from}, at::kDouble);
  auto weights = matrix.accessor<double, 2>();
  const double scale = static_cast<double>(from) / to;
  for (int i = 0; i < to; ++i) {
    for (int64_t j = 0; j < from; ++j) {
      weights[i][j] = cubic((j + 0.5 - (i + 0.5) * scale) / std::max(scale, 1.0));
    }
  }
  return matrix.div(matrix.sum(1, /*keepdim=*/true)).mul_(kFixedPoint).round_().div_(kFixedPoint);
}

at::Tensor planes(const at::Tensor& pictures, at::ScalarType type) {
  return pictures.permute({0, 3, 1, 2}).contiguous().to(type);
}

}  // namespace

at::Tensor resize_bilinear_as_tensorflow(const at::Tensor& pictures, int size) {
  const at::Tensor down = bilinear_weights(pictures.size(1), size).to(pictures.device());
  const at::Tensor across = bilinear_weights(pictures.size(2), size).to(pictures.device());
  return down.matmul(planes(pictures, at::kFloat).matmul(across.t()));
}

at::Tensor resize_bicubic_as_pillow(const at::Tensor& pictures, int size) {
  const at::Tensor down = bicubic_weights(pictures.size(1), size).to(pictures.device());
  const at::Tensor across = bicubic_weights(pictures.size(2), size).to(pictures.device());
  // Pillow rounds after each axis. Its integer sums are exact in float64.
  const auto rounded = [](const at::Tensor& x) { return x.add_(0.5).floor_().clamp_(0, 255); };
  const at::Tensor wide = rounded(planes(pictures, at::kDouble).matmul(across.t()));
  return rounded(down.matmul(wide)).to(at::kFloat);
}

}  // namespace shape::features
