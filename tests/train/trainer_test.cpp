#include "train/trainer.hpp"

#include <list>

#include <ATen/record_function.h>
#include <gmock/gmock.h>

#include "base/error.hpp"
#include "base/spec.hpp"
#include "device/gpu.hpp"
#include "process/schedule.hpp"
#include "support/devices.hpp"
#include "train/self_check.hpp"

namespace shape::train {
namespace {

using testing::relative_error;

const auto kBackbone = nets::make_backbone(testing::kTinyNetwork, 3);
const process::Method kMethod{process::make_ladder("linear", 1000)};

Recipe recipe(const device::Device& device, TrainingSettings settings = {.batch = 6}) {
  return {*kBackbone, kMethod, testing::tiny_dataset(device).training, settings};
}

/// With everything that a method can add to a step.
Recipe rich_recipe(const device::Device& device, TrainingSettings settings = {.batch = 6}) {
  static const auto backbone = [] {
    NetworkSettings network = testing::kTinyNetwork;
    network.learned_variance = true;
    return nets::make_backbone(network, 3, 2);
  }();
  static const process::Method method =
      process::make_method("adaptive", with_method({}, "adaptive"));
  images::Decoded images = images::decoded({.path = "builtin", .resolution = 8, .limit = 40});
  for (int i = 0; i < 40; ++i) images.form.labels.push_back(i % 2);
  return {*backbone,
          method,
          data::split(images, 8, device.where, /*streamed=*/true).training,
          settings,
          {.cutout = 0.5, .mixup = 0.4}};
}

class EachRecipe : public ::testing::TestWithParam<bool> {
 protected:
  static Recipe recipe(const device::Device& device, TrainingSettings settings = {.batch = 6}) {
    return (GetParam() ? rich_recipe : train::recipe)(device, settings);
  }
};
INSTANTIATE_TEST_SUITE_P(Trainer, EachRecipe, ::testing::Bool());

void advance(Trainer& trainer, int steps) {
  for (int i = 0; i < steps; ++i) trainer.enqueue_step();
  ASSERT_TRUE(trainer.poll());
}

/// The first moment is a sum of gradients, without the noise that Adam's division adds.
at::Tensor gradients_after(const device::Device& device, const Recipe& recipe, Team team = {}) {
  Trainer trainer(device, recipe, team);
  advance(trainer, 6);
  return trainer.state().first_moment;
}

TEST(Trainer, Learns) {
  Trainer trainer({}, recipe({}, {.batch = 16, .learning_rate = 5e-3}));
  advance(trainer, 120);
  EXPECT_NEAR(trainer.curve().front().loss, 1, 0.1);  // the output starts at zero
  double late = 0;
  for (int step = 100; step < 120; ++step) late += trainer.curve().at(step).loss / 20;
  EXPECT_LT(late, 0.7);
}

TEST_P(EachRecipe, TheKernelsTrainAsTheReferenceDoes) {
  const at::Tensor expected = gradients_after({}, recipe({}));
  for (const device::Device& device : testing::kernel_devices()) {
    EXPECT_LT(relative_error(gradients_after(device, recipe(device)), expected), 1e-3);
  }
}

TEST_P(EachRecipe, MicroBatchesAddUpToTheWholeBatch) {
  EXPECT_LT(relative_error(gradients_after({}, recipe({}, {.batch = 6, .micro_batch = 4})),
                           gradients_after({}, recipe({}))),
            1e-5);
}

TEST_P(EachRecipe, ResumesBitForBit) {
  const Recipe warming = recipe({}, {.batch = 6, .warmup_steps = 8});
  Trainer whole({}, warming);
  advance(whole, 4);
  Trainer resumed({}, warming);
  resumed.restore(whole.state(), whole.curve());
  advance(whole, 5);
  advance(resumed, 5);
  EXPECT_TRUE(resumed.state().weights.equal(whole.state().weights));
  EXPECT_TRUE(resumed.ema().equal(whole.ema()));
  EXPECT_EQ(resumed.curve().at(8).loss, whole.curve().at(8).loss);
}

TEST(Trainer, LanesDoNotDisturbEachOther) {
  for (const device::Device& device : testing::kernel_devices()) {
    Recipe own = recipe(device);
    std::list<Trainer> lanes;
    for (own.seed = 0; own.seed < 3; ++own.seed) lanes.emplace_back(device, own);
    for (int step = 0; step < 6; ++step) {
      for (Trainer& lane : lanes) lane.enqueue_step();
    }
    own.seed = 2;
    EXPECT_LT(relative_error(lanes.back().state().first_moment, gradients_after(device, own)),
              1e-4);
  }
}

TEST(Trainer, ReportsDivergence) {
  Trainer trainer({}, recipe({}, {.batch = 2, .learning_rate = 1e12}));
  for (int i = 0; i < 20; ++i) trainer.enqueue_step();
  EXPECT_FALSE(trainer.poll());
}

TEST(Trainer, NcclWithOneRankChangesNothing) {
  const device::Device gpu = testing::kernel_devices().back();
  if (gpu.where.is_cpu()) GTEST_SKIP() << "needs a GPU";
  const auto nccl = device::gpu::connect_nccl(device::gpu::new_nccl_id(), 0, 1);
  EXPECT_LT(relative_error(gradients_after(gpu, recipe(gpu), {.reducer = nccl.get()}),
                           gradients_after(gpu, recipe(gpu))),
            1e-4);
}

std::vector<std::string> operations;

// A graph cannot capture a read by the host, or replay a step that differs from the last.
TEST_P(EachRecipe, EveryStepIsTheSameOperationsAndNoneReadsAValueBack) {
  const device::Device device = testing::emulated_gpu(at::kBFloat16);
  Trainer trainer(device, recipe(device));
  const auto handle = at::addThreadLocalCallback(at::RecordFunctionCallback(
      [](const at::RecordFunction& call) -> std::unique_ptr<at::ObserverContext> {
        // What the CPU's operators call inside themselves is not what a GPU's would.
        static thread_local int depth = 0;
        struct Inside : at::ObserverContext {
          Inside() { ++depth; }
          ~Inside() override { --depth; }
        };
        if (!std::string_view(call.name()).starts_with("aten::")) return nullptr;
        if (depth == 0) operations.emplace_back(call.name());
        return std::make_unique<Inside>();
      }));
  trainer.enqueue_step();
  operations.clear();
  trainer.enqueue_step();
  const std::vector<std::string> first = std::exchange(operations, {});
  trainer.enqueue_step();
  at::removeCallback(handle);
  EXPECT_EQ(operations, first);
  EXPECT_THAT(first, ::testing::Contains("aten::convolution_backward"));
  EXPECT_THAT(first,
              ::testing::Each(::testing::Not(::testing::AnyOf(
                  "aten::item", "aten::_local_scalar_dense", "aten::is_nonzero", "aten::equal"))));
}

TEST_P(EachRecipe, PassesTheSelfCheckInEveryPrecision) {
  for (const at::ScalarType precision : {at::kFloat, at::kBFloat16, at::kHalf}) {
    for (const device::Device& device : testing::kernel_devices(precision)) {
      EXPECT_GT(check_against_reference(device, recipe(device)), 0);
    }
  }
}

/// Forgets dropout in the backward pass.
class FaultyKernels final : public kernels::Kernels {
 public:
  void for_each(const kernels::Elementwise& work, int64_t count, void* stream) const override {
    sound_.for_each(work, count, stream);
  }
  void update(const kernels::ApplyUpdate& work, int64_t count, void* working,
              kernels::Scalar scalar, void* stream) const override {
    sound_.update(work, count, working, scalar, stream);
  }
  void group_norm(const kernels::GroupNormForward& work, void* stream) const override {
    sound_.group_norm(work, stream);
  }
  void group_norm(const kernels::GroupNormBackward& work, void* stream) const override {
    kernels::GroupNormBackward faulty = work;
    faulty.dropout.probability = 0;
    sound_.group_norm(faulty, stream);
  }
  void group_norm(const kernels::GroupNormTangent& work, void* stream) const override {
    sound_.group_norm(work, stream);
  }
  void add_bias(const kernels::AddBias& work, void* stream) const override {
    sound_.add_bias(work, stream);
  }
  void sum_pixels(const kernels::SumPixels& work, void* stream) const override {
    sound_.sum_pixels(work, stream);
  }
  void gather_gradients(const kernels::GatherGradients& work, void* stream) const override {
    sound_.gather_gradients(work, stream);
  }

 private:
  const Kernels& sound_ = *testing::emulated_gpu().kernels;
};

void expect_caught(const device::Device& device) {
  EXPECT_THAT([&] { check_against_reference(device, recipe(device)); },
              ::testing::ThrowsMessage<Error>(::testing::HasSubstr("start-up check failed")));
}

TEST(SelfCheck, CatchesAFaultyKernelEvenInBf16) {
  const FaultyKernels faulty;
  expect_caught({.precision = at::kBFloat16, .kernels = &faulty, .fused_norm = true});
}

TEST(SelfCheck, CatchesAGraphThatReplaysWrongly) {
  device::Device device = testing::emulated_gpu();
  device.capture = [](const device::Work& work) { return work; };
  EXPECT_NO_THROW(check_against_reference(device, recipe(device)));
  device.capture = [](const device::Work&) { return [] {}; };
  expect_caught(device);
}

}  // namespace
}  // namespace shape::train
