#include <ATen/ops/arange.h>
#include <ATen/ops/zeros_like.h>
#include <gmock/gmock.h>

#include "device/gradient_buffer.hpp"
#include "nets/backbone.hpp"
#include "support/devices.hpp"

namespace shape::nets {
namespace {

using testing::gaussian;
using testing::relative_error;

int64_t parameters(const NetworkSettings& settings) {
  return make_backbone(settings, 3)->layout().parameter_count();
}

TEST(UNet, HasTheParameterCountsOfDiffusers) {
  NetworkSettings proxy = Settings{}.proxy.network;
  proxy.patch = 1;
  EXPECT_EQ(parameters(proxy), 3'594'499);
  EXPECT_EQ(parameters({}), 37'064'707);
  EXPECT_EQ(parameters({.blocks = 3}), 49'062'787);
}

TEST(Layout, StoresFiltersInTheUsualOrderAndAlignsEveryParameter) {
  const auto net = make_backbone(testing::kTinyNetwork, 3);
  const Layout& layout = net->layout();
  const at::Tensor flat = layout.initial_weights(1);
  const NamedArrays arrays = layout.unpack(flat);
  EXPECT_THAT(arrays.at("conv_in.weight").shape, ::testing::ElementsAre(8, 12, 3, 3));
  // Input channel 1 of the first tap: next in memory, but nine later in a file.
  EXPECT_EQ(arrays.at("conv_in.weight").values[9], flat[1].item<float>());
  EXPECT_TRUE(layout.pack(arrays).equal(flat));
  for (const Part& part : layout.parts()) EXPECT_EQ(part.offset % 8, 0) << part.name;
}

TEST(UNet, GradientsMatchFiniteDifferencesOnImagesThatAreNotSquare) {
  const auto net = make_backbone(testing::kTinyNetwork, 1);
  const at::Tensor weights = gaussian({net->layout().size()}, 1).mul(0.2).to(at::kDouble);
  const device::Device exact{.precision = at::kDouble};
  const auto loss = [&](const at::Tensor& flat, device::GradientBuffer* gradients = nullptr) {
    Pass pass{exact, {net->layout(), flat, gradients}};
    return net->forward(pass, gaussian({2, 1, 8, 12}, 2), at::arange(2.F, at::kFloat))
        .square()
        .sum();
  };
  device::GradientBuffer gradients(exact, weights);
  gradients.run_backward(loss(weights, &gradients));

  const at::Tensor direction = gaussian({weights.numel()}, 3).to(at::kDouble);
  const at::Tensor rise =
      loss(weights.add(direction, 1e-4)).sub(loss(weights.add(direction, -1e-4)));
  EXPECT_LT(relative_error(rise.div(2e-4), gradients.values().dot(direction)), 2e-3);
}

TEST(UNet, HandsOverLateLayersGradientsWhileEarlyOnesAreStillToDo) {
  const auto net =
      make_backbone({.channels = 256, .multipliers = {1, 1}, .attention_levels = {}}, 3);
  const device::Device device;
  const at::Tensor x = gaussian({1, 3, 2, 2}, 1).requires_grad_();
  int handed_over = 0;
  int before_the_input = -1;
  x.register_hook([&](const at::Tensor&) { before_the_input = handed_over; });
  const at::Tensor weights = net->layout().initial_weights(0);
  device::GradientBuffer gradients(device, weights);
  Pass pass{device, {net->layout(), weights, &gradients}};
  gradients.run_backward(net->forward(pass, x, gaussian({1}, 2)).sum(), {}, false,
                         [&](const at::Tensor&) { ++handed_over; });
  ASSERT_GT(net->layout().buckets().size(), 3);
  EXPECT_EQ(handed_over, net->layout().buckets().size());
  EXPECT_GE(before_the_input, handed_over - 2);  // all but the first layers and the time layers
}

}  // namespace
}  // namespace shape::nets
