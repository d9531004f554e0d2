#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/tensor.h>
#include <ATen/ops/zeros_like.h>
#include <ATen/record_function.h>
#include <gmock/gmock.h>
#include <torch/csrc/autograd/autograd.h>

#include "device/gradient_buffer.hpp"
#include "nets/backbone.hpp"
#include "support/devices.hpp"

namespace shape::nets {
namespace {

using testing::gaussian;
using testing::relative_error;

constexpr int kClasses = 3;

int64_t parameters(const NetworkSettings& settings, int channels, int classes) {
  return make_backbone(settings, channels, classes)->layout().parameter_count();
}

NetworkSettings dit(const DitSettings& size) {
  return {.architecture = Architecture::dit, .learned_variance = true, .dit = size};
}

// The paper rounds to 33M and 675M. The exact counts are diffusers', with its embedders once.
TEST(DiT, HasThePublishedParameterCounts) {
  EXPECT_EQ(parameters(dit({}), 4, 1000), 32'865'056);
  EXPECT_EQ(parameters(dit({.patch = 4}), 4, 1000), 32'920'448);
  EXPECT_EQ(parameters(dit({.patch = 8}), 4, 1000), 33'142'016);
  EXPECT_EQ(parameters(dit({1152, 28, 16, 2}), 4, 1000), 674'834'720);
}

TEST(Adm, HasThePublishedParameterCount) {
  const NetworkSettings imagenet64{.channels = 192,
                                   .multipliers = {1, 2, 3, 4},
                                   .blocks = 3,
                                   .attention_levels = {1, 2, 3},
                                   .architecture = Architecture::adm,
                                   .learned_variance = true};
  EXPECT_EQ(parameters(imagenet64, 3, 1000), 295'904'454 + 768);  // 296M, and a row for no label
}

/// Expects the named tensor's root mean square to be near `expected`.
void expect_size(const NamedArrays& arrays, const std::string& name, double expected) {
  EXPECT_NEAR(at::tensor(arrays.at(name).values).square().mean().sqrt().item<double>(), expected,
              0.15 * expected)
      << name;
}

NamedArrays initial(const NetworkSettings& settings) {
  const auto net = make_backbone(settings, 4, 10);
  return net->layout().unpack(net->layout().initial_weights(1));
}

TEST(DiT, BeginsAsPublished) {
  const NamedArrays arrays = initial(dit({64, 1, 2, 4}));
  expect_size(arrays, "pos_embed.proj.weight", std::sqrt(2.0 / (4 * 16 + 64)));
  expect_size(arrays, "transformer_blocks.0.ff.net.2.weight", std::sqrt(2.0 / (256 + 64)));
  for (const char* name : {"time_embedding.linear_2.weight", "class_embedding.weight"})
    expect_size(arrays, name, 0.02);
  for (const char* name : {"transformer_blocks.0.norm1.linear.weight", "proj_out_1.weight",
                           "proj_out_2.weight", "transformer_blocks.0.ff.net.2.bias"})
    expect_size(arrays, name, 0);
}

TEST(Adm, BeginsAsPublished) {
  const NamedArrays arrays = initial({.channels = 64,
                                      .multipliers = {1},
                                      .blocks = 1,
                                      .attention_levels = {},
                                      .architecture = Architecture::adm});
  for (const char* name :
       {"up_blocks.0.resnets.0.conv1.weight", "up_blocks.0.resnets.0.conv1.bias"})
    expect_size(arrays, name, 1 / std::sqrt(3 * 9 * 128));
  expect_size(arrays, "class_embedding.weight", 1);
  for (const char* name : {"mid_block.resnets.0.conv2.weight",
                           "mid_block.attentions.0.to_out.0.weight", "conv_out.weight"})
    expect_size(arrays, name, 0);
}

/// A tiny network of each architecture, with labels, a learned variance and random weights.
class EveryBackbone : public ::testing::TestWithParam<Architecture> {
 protected:
  static NetworkSettings tiny() {
    NetworkSettings settings = testing::kTinyNetwork;
    settings.architecture = GetParam();
    settings.learned_variance = true;
    settings.dit = {.width = 16, .depth = 2, .heads = 2, .patch = 4};
    return settings;
  }

  at::Tensor output(const device::Device& device, const at::Tensor& flat) const {
    const auto put = [&](const at::Tensor& t) { return t.defined() ? t.to(device.where) : t; };
    Pass pass{
        .device = device,
        .weights = {net->layout(), flat.to(device.options(device.precision)), device.gradients},
        .labels = put(labels)};
    return net->forward(pass, put(x), put(condition));
  }

  at::Tensor gradient(device::Device device, const at::Tensor& flat) const {
    const at::Tensor working = flat.to(device.options(device.precision));
    device::GradientBuffer gradients(device, working);
    device.gradients = &gradients;
    gradients.run_backward(output(device, working).square().sum());
    return gradients.values().to(flat.options());
  }

  const device::Device exact{.precision = at::kDouble};
  const std::unique_ptr<Backbone> net = make_backbone(tiny(), 3, kClasses);
  const at::Tensor weights = gaussian({net->layout().size()}, 1).mul(0.15).to(at::kDouble);
  const at::Tensor direction = gaussian({weights.numel()}, 2).to(at::kDouble);
  at::Tensor x = gaussian({2, 3, 14, 9}, 3);
  at::Tensor condition = at::tensor({-1.25F, 0.F, 713.5F, 0.F}).slice(0, 0, 4, 2);
  at::Tensor labels = at::tensor({1, kClasses}, at::kInt);
};

TEST_P(EveryBackbone, PadsImagesOfAnySizeAndCropsItsOutput) {
  const at::Tensor cropped = output(exact, weights);
  EXPECT_THAT(cropped.sizes(), ::testing::ElementsAre(2, 6, 14, 9));
  x = at::constant_pad_nd(x, {0, 3, 0, 2});
  EXPECT_TRUE(output(exact, weights).slice(2, 0, 14).slice(3, 0, 9).equal(cropped));
}

TEST_P(EveryBackbone, TakesOneConditionForAllAndNoLabelsForNone) {
  for (const device::Device& device : testing::all_devices()) {
    condition = at::tensor({2.5F, 2.5F});
    labels = at::tensor({1, kClasses}, at::kInt);
    const at::Tensor each = output(device, weights);
    condition = at::tensor({2.5F});
    EXPECT_LT(relative_error(output(device, weights), each), 1e-5);
    labels.reset();
    const at::Tensor unlabelled = output(device, weights);
    EXPECT_GT(relative_error(unlabelled[0], each[0]), 1e-4);
    EXPECT_LT(relative_error(unlabelled[1], each[1]), 1e-5);
  }
}

TEST_P(EveryBackbone, EveryParameterIsAlignedAndHasAGradientThatMatchesFiniteDifferences) {
  const at::Tensor slope = gradient(exact, weights);
  for (const Part& part : net->layout().parts()) {
    EXPECT_EQ(part.offset % kernels::kPack, 0) << part.name;
    EXPECT_TRUE(part.name.ends_with("to_k.bias") || Layout::view(slope, part).any().item<bool>())
        << part.name;
  }
  const auto loss = [&](double step) {
    return output(exact, weights.add(direction, step)).to(at::kDouble).square().sum();
  };
  EXPECT_LT(relative_error(loss(1e-4).sub(loss(-1e-4)).div(2e-4), slope.dot(direction)), 2e-3);
}

TEST_P(EveryBackbone, KernelsGiveTheReferencesGradientInEveryPrecision) {
  const at::Tensor expected = gradient(exact, weights);
  for (const auto& [precision, tolerance] :
       {std::pair{at::kFloat, 1e-4}, {at::kBFloat16, 5e-2}, {at::kHalf, 1e-2}}) {
    for (const device::Device& device : testing::kernel_devices(precision))
      EXPECT_LT(relative_error(gradient(device, weights), expected), tolerance) << precision;
  }
}

TEST_P(EveryBackbone, HessianProductsMatchFiniteDifferences) {
  const at::Tensor expected = gradient(exact, weights.add(direction, 1e-4))
                                  .sub(gradient(exact, weights.add(direction, -1e-4)))
                                  .div(2e-4);
  for (const device::Device& device : testing::all_devices()) {
    const at::Tensor flat = weights.to(device.options()).requires_grad_();
    const at::Tensor loss = output(device.for_second_order(), flat).square().sum();
    const auto slope = torch::autograd::grad({loss}, {flat}, {}, true, true);
    const auto product = torch::autograd::grad(slope, {flat}, {direction.to(device.options())});
    EXPECT_LT(relative_error(product[0], expected), 2e-3);
  }
}

TEST_P(EveryBackbone, ReadsNoValueBackToTheHost) {
  static std::vector<std::string> names;
  names.clear();
  const auto handle = at::addThreadLocalCallback(at::RecordFunctionCallback(
      [](const at::RecordFunction& call) -> std::unique_ptr<at::ObserverContext> {
        names.emplace_back(call.name());
        return nullptr;
      }));
  gradient(testing::emulated_gpu(), weights);
  at::removeCallback(handle);
  EXPECT_THAT(names, ::testing::Contains("aten::arange"));
  EXPECT_THAT(names, ::testing::Each(::testing::Not(
                         ::testing::AnyOf("aten::_local_scalar_dense", "aten::nonzero"))));
}

INSTANTIATE_TEST_SUITE_P(, EveryBackbone,
                         ::testing::Values(Architecture::unet, Architecture::adm,
                                           Architecture::dit),
                         [](const auto& info) { return kArchitectureNames[int(info.param)]; });

TEST(DiT, HandsOverItsGradientsFromTheLastBlockToTheFirst) {
  const auto net = make_backbone(dit({.depth = 4}), 1);
  const device::Device device;
  std::vector<int64_t> offsets;
  const at::Tensor weights = gaussian({net->layout().size()}, 1).mul(0.01);
  device::GradientBuffer gradients(device, weights);
  Pass pass{device, {net->layout(), weights, &gradients}};
  gradients.run_backward(
      net->forward(pass, gaussian({1, 1, 2, 2}, 1), gaussian({1}, 2)).sum(), {}, false,
      [&](const at::Tensor& bucket) { offsets.push_back(bucket.storage_offset()); });
  ASSERT_GT(net->layout().buckets().size(), 2);
  EXPECT_EQ(offsets.size(), net->layout().buckets().size());
  EXPECT_TRUE(std::ranges::is_sorted(offsets, std::greater{}));
}

}  // namespace
}  // namespace shape::nets
