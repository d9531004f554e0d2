#include <ATen/Parallel.h>
#include <ATen/core/PhiloxRNGEngine.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/zeros.h>
#include <gtest/gtest.h>
#include <torch/csrc/autograd/autograd.h>

#include "ops/convolution.hpp"
#include "ops/elementwise.hpp"
#include "ops/group_norm.hpp"
#include "ops/transformer.hpp"
#include "support/devices.hpp"

namespace shape::ops {
namespace {

using testing::gaussian;
using testing::relative_error;

/// `y`, the gradients of `inputs` and, if `second`, the change of those along a direction. Squaring
/// makes y's gradient depend on the inputs too.
std::vector<at::Tensor> derivatives(const at::Tensor& y, const std::vector<at::Tensor>& inputs,
                                    at::ScalarType rounding, bool second) {
  const auto random = [&](const at::Tensor& like, uint32_t seed) {
    return gaussian(like.sizes(), seed).to(rounding).to(like.options());
  };
  const auto gradients =
      torch::autograd::grad({second ? y.square() : y}, inputs, {random(y, 4)}, true, second);
  std::vector<at::Tensor> results = {y};
  results.insert(results.end(), gradients.begin(), gradients.end());
  if (!second) return results;
  std::vector<at::Tensor> direction;
  direction.reserve(inputs.size());
  for (const at::Tensor& input : inputs) direction.push_back(random(input, 10 + direction.size()));
  for (const at::Tensor& change : torch::autograd::grad(gradients, inputs, direction))
    results.push_back(change);
  return results;
}

struct Case {
  int64_t rows;
  int64_t channels;
  int64_t height;
  int64_t width;
  int groups;
  bool silu = true;
  int64_t shift_rows = 0;
  float dropout = 0;
  double mean = 0.5;
  bool affine_rows = false;
};

/// The inputs are rounded to `rounding`, so that a low-precision device and the float64 reference
/// see the same numbers.
std::vector<at::Tensor> run(const Case& c, const device::Device& device, at::ScalarType rounding) {
  const auto put = [&](const at::Tensor& values) {
    return values.to(rounding).to(device.options(device.precision));
  };
  const std::vector<int64_t> shape = {c.rows, c.channels, c.height, c.width};
  const at::Tensor x = put(gaussian(shape, 1).add(c.mean)).requires_grad_();
  const at::Tensor affine =
      put(gaussian({c.affine_rows ? c.rows : 1, 2 * c.channels}, 2)).squeeze(0).requires_grad_();
  // As in the U-Net, the shift is some columns of a wider matrix.
  const at::Tensor shifts =
      put(gaussian({std::max<int64_t>(c.shift_rows, 1), c.channels + 16}, 3)).requires_grad_();
  const auto shift =
      c.shift_rows > 0 ? std::optional(shifts.narrow(1, 8, c.channels)) : std::nullopt;
  const at::Tensor step = at::ones({}, device.options(at::kInt));

  const at::Tensor y = group_norm(device, x, affine, shift,
                                  {c.groups, c.silu, {c.dropout, 5, memory<uint32_t>(step), 3, 2}});
  std::vector<at::Tensor> inputs = {x, affine};
  if (shift) inputs.push_back(shifts);
  return derivatives(y, inputs, rounding, rounding == at::kFloat);
}

struct BranchCase {
  int64_t channels;
  int64_t tail_channels;
  int64_t size;
  int groups;
};

std::vector<at::Tensor> run(const BranchCase& c, const device::Device& device,
                            at::ScalarType rounding) {
  uint32_t seed = 40;
  const auto make_input = [&](at::IntArrayRef shape) {
    return gaussian(shape, ++seed)
        .to(rounding)
        .to(device.options(device.precision))
        .requires_grad_();
  };
  std::vector<at::Tensor> inputs = {make_input({2, c.channels, c.size, c.size}),
                                    make_input({2 * (c.channels + c.tail_channels)})};
  Optional tail;
  if (c.tail_channels > 0)
    tail = inputs.emplace_back(make_input({2, c.tail_channels, c.size, c.size}));
  const auto [normalised, input] =
      group_norm_branch(device, inputs[0], tail, inputs[1], {c.groups});
  return derivatives(at::cat({normalised, input}, 1), inputs, rounding, false);
}

struct Convolution {
  int64_t images;
  int64_t in;
  int64_t out;
  int64_t height;
  int64_t width;
  int64_t size = 3;
  int stride = 1;
  bool residual = false;
  bool doubled = false;
  int channels = static_cast<int>(in);
};

std::vector<at::Tensor> run(const Convolution& c, const device::Device& device,
                            at::ScalarType rounding) {
  uint32_t seed = 20;
  const auto put = [&](at::IntArrayRef shape, double scale = 1) {
    return gaussian(shape, ++seed)
        .mul(scale)
        .to(rounding)
        .to(device.options(device.precision))
        .requires_grad_();
  };
  std::vector<at::Tensor> in = {put({c.images, c.in, c.height, c.width}),
                                put({c.out, c.in, c.size, c.size}, 1 / std::sqrt(9 * c.in)),
                                put({c.out})};
  if (c.residual) in.push_back(put({c.images, c.out, c.height, c.width}));
  const at::Tensor y = c.doubled ? convolve_doubled(device, in[0], in[1], in[2])
                                 : convolve(device, in[0], in[1], in[2],
                                            c.residual ? Optional(in[3]) : std::nullopt, c.stride);
  return derivatives(y, in, rounding, rounding == at::kFloat);
}

struct Tokens {
  int64_t rows;
  int64_t channels;
  int64_t height;
  int64_t width;
  int64_t modulation_rows = rows;
};

std::vector<at::Tensor> run(const Tokens& c, const device::Device& device,
                            at::ScalarType rounding) {
  uint32_t seed = 30;
  const auto put = [&](at::IntArrayRef shape) {
    return gaussian(shape, ++seed)
        .mul(2)
        .add(1)
        .to(rounding)
        .to(device.options(device.precision))
        .requires_grad_();
  };
  const std::vector<int64_t> shape = {c.rows, c.channels, c.height, c.width};
  const std::vector<at::Tensor> in = {put(shape), put(shape),
                                      put({c.modulation_rows, 3 * c.channels})};
  const std::vector<at::Tensor> by = in[2].chunk(3, 1);
  const Joined joined = join(device, in[0], {in[1], by[0]}, by[1], by[2]);
  const at::Tensor all = at::cat({joined.stream, joined.normalised, gelu(device, in[0])}, 1);
  return derivatives(all, in, rounding, false);
}

void expect_like_aten(const auto& c, at::ScalarType precision, double tolerance) {
  const auto expected = run(c, {.precision = at::kDouble}, precision);
  for (const device::Device& device : testing::kernel_devices(precision)) {
    const auto actual = run(c, device, precision);
    for (size_t i = 0; i < expected.size(); ++i) {
      EXPECT_LT(relative_error(actual[i], expected[i]), tolerance)
          << "result " << i << " of " << c.channels << " channels, " << precision << " on "
          << device.where;
    }
  }
}

TEST(GroupNorm, KernelsMatchATenToTheSecondDerivative) {
  const std::vector<Case> cases = {
      {2, 64, 16, 16, 32, true, 2},         // the proxy's first level
      {2, 128, 32, 32, 32, true, 2, 0.1F},  // the target's
      {3, 384, 4, 4, 32},                   // groups of 12 straddle the packs
      {2, 192, 5, 7, 32, true, 2, 0.5F},
      {2, 256, 8, 8, 32, false},  // before attention
      {3, 8, 3, 3, 4, true, 1},   // one shift for all rows, as in sampling
      {2, 40, 1, 1, 1, true, 2},
      {2, 2048, 2, 2, 1, true, 2},                 // the widest slab
      {3, 96, 5, 4, 8, true, 1, 0.1F, 0.5, true},  // ADM's scales and shifts
  };
  for (const Case& c : cases) {
    expect_like_aten(c, at::kFloat, 1e-5);
    expect_like_aten(c, at::kBFloat16, 6e-3);
    expect_like_aten(c, at::kHalf, 8e-4);
  }
}

TEST(GroupNorm, BranchMatchesConcatenationAndAddsBothGradients) {
  const std::vector<BranchCase> cases = {
      {64, 0, 8, 32},
      {256, 128, 6, 32},  // a group of 12 channels lies in both inputs
      {8, 24, 3, 2},
      {32, 32, 48, 2},  // too large for shared memory
  };
  for (const BranchCase& c : cases) {
    expect_like_aten(c, at::kFloat, 1e-5);
    expect_like_aten(c, at::kBFloat16, 6e-3);
    expect_like_aten(c, at::kHalf, 8e-4);
  }
}

TEST(GroupNorm, ALargeMeanDoesNotSwampTheVariance) {
  expect_like_aten(
      Case{.rows = 2, .channels = 32, .height = 8, .width = 8, .groups = 8, .mean = 1000},
      at::kFloat, 3e-4);
}

TEST(Transformer, KernelsMatchATen) {
  const std::vector<Tokens> cases = {
      {2, 384, 8, 8},
      {3, 8, 5, 7},      // a stretch is cut short, and most lanes have nothing
      {3, 40, 1, 1, 1},  // one modulation for all rows, as in sampling
      {1, 2048, 3, 6},   // more packs than threads
  };
  for (const Tokens& c : cases) {
    expect_like_aten(c, at::kFloat, 2e-6);
    expect_like_aten(c, at::kBFloat16, 6e-3);
    expect_like_aten(c, at::kHalf, 8e-4);
  }
}

TEST(Convolution, MatchesATenToTheSecondDerivative) {
  const std::vector<Convolution> cases = {
      {2, 32, 48, 16, 16, 3, 1, true},
      {3, 3, 24, 7, 10},  // padded channels, cut tiles and half a panel
      {5, 40, 3, 28, 28},
      {1, 256, 16, 1, 2},
      {2, 16, 16, 8, 6, 3, 2},
      {1, 24, 8, 5, 5, 1},
      {3, 264, 280, 15, 15, 1, 1, true},
      {1, 8, 4608, 2, 2, 1},  // as wide as DiT-XL
      {.images = 2, .in = 16, .out = 8, .height = 3, .width = 5, .doubled = true},
  };
  for (const Convolution& c : cases) {
    expect_like_aten(c, at::kFloat, 5e-6);
    expect_like_aten(c, at::kBFloat16, 1e-2);
  }
}

TEST(Convolution, AnImagesResultOnTheCpuDependsOnNeitherBatchNorThreads) {
  const device::Device cpu = device::Device::cpu({});
  const at::Tensor x = gaussian({9, 16, 12, 12}, 1);
  const at::Tensor filters = gaussian({40, 16, 3, 3}, 2);
  at::set_num_threads(1);
  const at::Tensor whole = convolve(cpu, x, filters, {});
  at::set_num_threads(3);
  EXPECT_TRUE(convolve(cpu, x.slice(0, 4), filters, {}).equal(whole.slice(0, 4)));
  at::set_num_threads(1);
}

TEST(Dropout, DropsItsShareAndKeepsTheMean) {
  for (const device::Device& device : testing::all_devices()) {
    const at::Tensor step = at::zeros({}, device.options(at::kInt));
    const auto mask = [&](uint32_t first, uint32_t layer) {
      at::Tensor values = at::empty({4, 16384}, device.options());
      for_each(device,
               kernels::FillDropout{{0.1F, 1, memory<uint32_t>(step), first, layer},
                                    2048,
                                    memory<kernels::Pack<float>>(values)},
               4 * 2048);
      return values;
    };
    const at::Tensor first = mask(0, 0);
    EXPECT_NEAR(first.eq(0).sum().item<double>() / first.numel(), 0.1, 0.005);
    EXPECT_NEAR(first.mean().item<double>(), 1, 0.005);
    EXPECT_TRUE(mask(2, 0)[1].equal(first[3]));
    EXPECT_FALSE(mask(0, 1).equal(first));
    step.add_(1);
    EXPECT_FALSE(mask(0, 0).equal(first));
  }
}

TEST(Random, PhiloxMatchesATens) {
  at::Philox4_32 engine(0x0123456789ABCDEF, /*subsequence=*/0x1111111122222222, /*offset=*/77);
  const Four<uint32_t> ours = philox(0x89ABCDEF, 0x01234567, {{77, 0, 0x22222222, 0x11111111}});
  for (int i = 0; i < 4; ++i) EXPECT_EQ(ours[i], engine());
}

TEST(Random, AnImagesNoiseIsTheSameInAnyBatchAndOnAnyDevice) {
  const at::Tensor whole = normal({}, {.seed = 9}, {5, 3, 7, 5});
  for (const device::Device& device : testing::kernel_devices()) {
    const at::Tensor part = normal(device, {.seed = 9, .example = 2}, {3, 3, 7, 5});
    EXPECT_LT(relative_error(part, whole.slice(0, 2)), 1e-5);
  }
}

}  // namespace
}  // namespace shape::ops
