#include "measure/sparsity.hpp"

#include <ATen/ops/stack.h>
#include <ATen/ops/zeros.h>

namespace shape::measure {
namespace {

/// About one grey level, below which a difference is only rounding.
constexpr double kFaintest = 0.01;

at::Tensor sparsity_of(const at::Tensor& details) {
  if (details.numel() == 0) return at::zeros({details.size(0)}, details.options());  // one row
  const at::Tensor sizes = details.abs().add_(kFaintest).flatten(2);
  return sizes.mean(2).log().sub(sizes.log().mean(2)).mean(1);
}

}  // namespace

at::Tensor sparsity(const at::Tensor& images) {
  const at::Tensor across = images.diff(1, 3);
  const at::Tensor down = images.diff(1, 2);
  return at::stack({sparsity_of(across), sparsity_of(down), sparsity_of(across.diff(1, 2))}, 1)
      .cpu();
}

}  // namespace shape::measure
