#include "train/optimiser.hpp"

#include <ATen/ops/_fused_adam.h>
#include <ATen/ops/scalar_tensor.h>
#include <ATen/ops/zeros.h>
#include <gtest/gtest.h>

#include "support/devices.hpp"

namespace shape::train {
namespace {

using testing::gaussian;
using testing::relative_error;

constexpr int64_t kSize = 1000;  // not a whole number of blocks

void update(Optimiser& optimiser, const device::Device& device, const at::Tensor& gradient) {
  optimiser.update(gradient.to(device.where).mul(optimiser.loss_scale()),
                   at::zeros({}, device.options()));
}

TEST(Optimiser, MatchesATensAdamWithClippingWarmUpAndAverage) {
  const TrainingSettings settings{.learning_rate = 0.01, .warmup_steps = 4, .ema_decay = 0.5};
  for (const at::ScalarType precision : {at::kFloat, at::kBFloat16, at::kHalf}) {
    auto devices = testing::kernel_devices(precision);
    devices.push_back({.precision = precision});
    for (const device::Device& device : devices) {
      const at::Tensor weights = gaussian({kSize}, 0).to(at::kDouble);
      const at::Tensor first = weights.mul(0);
      const at::Tensor second = weights.mul(0);
      const at::Tensor ema = weights.clone();
      Optimiser optimiser(device, settings, weights.to(at::kFloat));
      for (int n = 1; n <= 12; ++n) {
        const at::Tensor gradient = gaussian({kSize}, n).mul(0.006 * n);  // clipped from the sixth
        update(optimiser, device, gradient);
        const double clipping = std::min(1 / gradient.norm().item<double>(), 1.0);
        at::_fused_adam_({weights}, {gradient.to(at::kDouble).mul(clipping)}, {first}, {second}, {},
                         {at::scalar_tensor(n, at::kFloat)}, 0.01 * std::min(n / 4.0, 1.0), 0.9,
                         0.999, 0, 1e-8, false, false);
        ema.lerp_(weights, 1 - std::min(0.5, n / (n + 9.0)));
      }
      const State state = optimiser.state();
      const at::Tensor start = gaussian({kSize}, 0);
      EXPECT_LT(relative_error(state.weights.sub(start), weights.sub(start)), 2e-5);
      EXPECT_LT(relative_error(state.ema.sub(start), ema.sub(start)), 2e-5);
      EXPECT_LT(relative_error(state.second_moment, second), 1e-5);
      EXPECT_TRUE(optimiser.working_weights().cpu().equal(state.weights.to(precision)));
    }
  }
}

TEST(Optimiser, TheAverageForgetsTheInitialWeightsOfAShortRun) {
  const auto distance_from_the_weights = [](bool warm_up) {
    Optimiser optimiser({}, {.learning_rate = 0.01, .ema_warmup = warm_up}, at::zeros({8}));
    for (int i = 0; i < 200; ++i) update(optimiser, {}, gaussian({8}, 1));
    return relative_error(optimiser.ema(), optimiser.state().weights);
  };
  EXPECT_LT(distance_from_the_weights(true), 0.12);
  EXPECT_GT(distance_from_the_weights(false), 0.98);
}

TEST(Optimiser, Fp16SkipsAnOverflowAndAdaptsItsLossScale) {
  for (const device::Device& device : testing::kernel_devices(at::kHalf)) {
    Optimiser optimiser(device, {}, gaussian({8}, 0));
    update(optimiser, device, gaussian({8}, 1).mul(INFINITY));
    State state = optimiser.state();
    EXPECT_TRUE(state.weights.equal(gaussian({8}, 0)));
    EXPECT_EQ(state.counters.step, 1);
    EXPECT_EQ(state.counters.updates, 0);
    EXPECT_EQ(state.counters.failures, 0);
    EXPECT_EQ(state.counters.loss_scale, 32768);
    EXPECT_FALSE(std::isfinite(optimiser.history(0).at(0).gradient_norm));

    state.counters.steps_at_scale = kernels::kStepsToRaiseLossScale - 1;
    optimiser.restore(state);
    update(optimiser, device, gaussian({8}, 1));
    EXPECT_EQ(optimiser.counters().loss_scale, 65536);
    EXPECT_NEAR(optimiser.history(1).at(0).gradient_norm, gaussian({8}, 1).norm().item<float>(),
                1e-5);
  }
}

TEST(Optimiser, ResetsLossScaleOnlyWhenResumingFromAnotherPrecision) {
  const auto resume_in = [](at::ScalarType precision, const State& state) {
    const device::Device device{.precision = precision};
    Optimiser optimiser(device, {}, gaussian({8}, 0));
    optimiser.restore(state);
    update(optimiser, device, gaussian({8}, 1));
    return optimiser.state();
  };
  State fp16_state = Optimiser({.precision = at::kHalf}, {}, gaussian({8}, 0)).state();
  fp16_state.counters.steps_at_scale = 5;
  for (const float loss_scale : {1.0F, 512.0F}) {
    fp16_state.counters.loss_scale = loss_scale;
    EXPECT_EQ(resume_in(at::kHalf, fp16_state).counters.loss_scale, loss_scale);

    const State bf16_state = resume_in(at::kBFloat16, fp16_state);
    EXPECT_EQ(bf16_state.counters.loss_scale, 1);
    EXPECT_EQ(resume_in(at::kHalf, bf16_state).counters.loss_scale, kernels::kInitialLossScale);
  }
}

TEST(Optimiser, OnlyAnUnbrokenRunOfFailuresIsFinal) {
  for (const device::Device& device : testing::all_devices()) {
    Optimiser optimiser(device, {}, gaussian({8}, 0));
    for (const uint32_t run : {kernels::kFailuresToDiverge - 1, kernels::kFailuresToDiverge}) {
      for (uint32_t i = 0; i < run; ++i) update(optimiser, device, gaussian({8}, 1).mul(NAN));
      update(optimiser, device, gaussian({8}, 1));
      EXPECT_EQ(optimiser.counters().updates, 1);
    }
    EXPECT_GE(optimiser.counters().failures, kernels::kFailuresToDiverge);
    EXPECT_TRUE(optimiser.state().weights.isfinite().all().item<bool>());
  }
}

}  // namespace
}  // namespace shape::train
