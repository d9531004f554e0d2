#include "features/resize.hpp"

#include <ATen/ops/_upsample_bicubic2d_aa.h>
#include <ATen/ops/arange.h>
#include <gtest/gtest.h>

#include "support/devices.hpp"

namespace shape::features {
namespace {

using namespace shape::testing;

TEST(Resize, BilinearKeepsARampFromTheTopLeftCorner) {
  const auto ramp = [](const at::Tensor& y, const at::Tensor& x) {
    return y.unsqueeze(1).mul(20).add(x, 3);
  };
  const at::Tensor picture = ramp(at::arange(4), at::arange(25)).to(at::kByte).view({1, 4, 25, 1});
  const at::Tensor expected = ramp(at::arange(10).mul(0.4).clamp_max(3), at::arange(10).mul(2.5));
  EXPECT_LT(relative_error(resize_bilinear_as_tensorflow(picture, 10)[0][0], expected), 1e-6);
}

TEST(Resize, BicubicIsWithinRoundingOfAnAntialiasedFilter) {
  const at::Tensor pictures = gaussian({2, 9, 50, 3}, 1).tanh().mul(60).add(128).to(at::kByte);
  const at::Tensor expected = at::_upsample_bicubic2d_aa(
      pictures.permute({0, 3, 1, 2}).to(at::kFloat), {20, 20}, /*align_corners=*/false);
  const at::Tensor resized = resize_bicubic_as_pillow(pictures, 20);
  EXPECT_TRUE(resized.equal(resized.round()));
  EXPECT_LT(resized.sub(expected).abs().max().item<double>(), 1.2);
}

}  // namespace
}  // namespace shape::features
