#include "measure/hessian.hpp"

#include <ATen/Parallel.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/eye.h>
#include <ATen/ops/linalg_eigvalsh.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/zeros_like.h>
#include <gtest/gtest.h>

#include "device/gradient_buffer.hpp"
#include "process/schedule.hpp"
#include "support/devices.hpp"

namespace shape::measure {
namespace {

using testing::gaussian;
using testing::relative_error;

/// A network away from its initial weights, at which many layers have no gradient.
struct Problem {
  Problem(const NetworkSettings& network, const device::Device& device, int examples)
      : backbone(nets::make_backbone(network, 3)),
        weights(backbone->layout().initial_weights(0).add(gaussian({backbone->layout().size()}, 1),
                                                          0.1)),
        batch(frozen_batch(device, method, testing::tiny_dataset(device).training, examples, 0)) {}

  /// By the trainer's way of differentiating, at the weights moved by `step`.
  at::Tensor gradient(const at::Tensor& step) const {
    const nets::Layout& layout = backbone->layout();
    const at::Tensor moved = weights.clone();
    int64_t next = 0;
    for (const nets::Bucket& bucket : layout.buckets()) {
      bucket.of(moved).add_(step.narrow(0, std::exchange(next, next + bucket.size), bucket.size));
    }
    const device::Device cpu;
    device::GradientBuffer gradients(cpu, moved);
    nets::Pass pass{cpu, {layout, moved, &gradients}};
    const at::Tensor output = backbone->forward(pass, batch.input, batch.condition());
    gradients.run_backward(batch.loss(batch.errors(output)).div(batch.input.size(0)));
    std::vector<at::Tensor> buckets;
    buckets.reserve(layout.buckets().size());
    for (const nets::Bucket& bucket : layout.buckets())
      buckets.push_back(bucket.of(gradients.values()));
    return at::cat(buckets);
  }

  process::Method method{process::make_ladder("cosine", 1000)};
  std::unique_ptr<nets::Backbone> backbone;
  at::Tensor weights;
  data::Batch batch;
};

TEST(Hessian, ProductsMatchDifferencesOfGradientsInAnyMicroBatchAndOnAnyDevice) {
  const Problem reference(testing::kTinyNetwork, {}, 5);
  // Not aligned, as the rows of a Lanczos basis are not.
  const at::Tensor direction =
      gaussian({reference.backbone->layout().parameter_count() + 1}, 2).slice(0, 1);
  const at::Tensor expected = reference.gradient(direction.mul(2e-4))
                                  .sub(reference.gradient(direction.mul(-2e-4)))
                                  .div(4e-4);
  for (const device::Device& device : testing::all_devices()) {
    const Problem problem(testing::kTinyNetwork, device, 5);
    for (const int micro_batch : {5, 2}) {
      const Hessian hessian(device, *problem.backbone, problem.weights, problem.batch, micro_batch);
      EXPECT_LT(relative_error(hessian.as_operator().times(direction.to(device.where)), expected),
                2e-3);
    }
  }
}

TEST(Hessian, IsSymmetricAndFrozenAlthoughTheNetworkHasDropout) {
  ASSERT_GT(testing::kTinyNetwork.dropout, 0);
  const Problem problem(testing::kTinyNetwork, {}, 4);
  const Hessian hessian({}, *problem.backbone, problem.weights, problem.batch, 3);
  const spectrum::Operator matrix = hessian.as_operator();
  const at::Tensor u = gaussian({matrix.size}, 3);
  const at::Tensor v = gaussian({matrix.size}, 4);
  EXPECT_TRUE(matrix.times(u).equal(matrix.times(u)));
  EXPECT_NEAR(matrix.times(u).dot(v).item<double>(), matrix.times(v).dot(u).item<double>(),
              1e-5 * spectrum::length(matrix.times(u)));
}

TEST(Hessian, LanczosMatchesADenseSolverOnAWholeUNet) {
  at::set_num_threads(1);
  const Problem problem({.channels = 4,
                         .multipliers = {1},
                         .blocks = 1,
                         .attention_levels = {0},
                         .head_channels = 4,
                         .groups = 2},
                        {}, 2);
  device::Device cpu = device::Device::cpu({});
  cpu.fused_norm = false;  // it needs 8 channels, which would give a matrix of 12,000 rows
  const Hessian hessian(cpu, *problem.backbone, problem.weights, problem.batch, 2);
  const spectrum::Operator matrix = hessian.as_operator();
  std::vector<at::Tensor> columns;
  for (const at::Tensor& unit : at::eye(matrix.size).unbind())
    columns.push_back(matrix.times(unit));
  at::Tensor exact = at::linalg_eigvalsh(at::stack(columns).to(at::kDouble));
  exact = exact.index_select(0, exact.abs().argsort(0, /*descending=*/true));

  const Spectrum found = analyse(hessian, {.probes = 8}, 0);
  ASSERT_TRUE(found.converged);
  for (int i = 0; i < 20; ++i) {
    EXPECT_LT(found.residuals[i], 0.01 * std::abs(found.eigenvalues[i]));
    EXPECT_NEAR(found.eigenvalues[i], exact[i].item<double>(), found.residuals[i] + 1e-4);
  }
  EXPECT_NEAR(found.bulk.trace, exact.sum().item<double>(), 3.5 * found.bulk.trace_error);
  const auto share = exact.lt(0).sum().item<double>() / matrix.size;
  EXPECT_LT(found.bulk.negative_share_low, share);
  EXPECT_GT(found.bulk.negative_share_high, share);
}

TEST(CommonLoss, GivesEveryScheduleTheSameInputsAndTargets) {
  const data::Images images = testing::tiny_dataset({}).training;
  const auto batch = [&](const char* schedule, int index) {
    return frozen_batch({}, with_common_loss({process::make_ladder(schedule, 1000)}), images, 16,
                        index);
  };
  const data::Batch linear = batch("linear", 0);
  const data::Batch cosine = batch("cosine", 0);
  EXPECT_TRUE(linear.input.equal(cosine.input) && linear.target.equal(cosine.target));
  EXPECT_TRUE(data::Batch::column(linear.levels, &process::Level::weight).eq(1).all().item<bool>());
  EXPECT_FALSE(linear.condition().equal(cosine.condition()));
  EXPECT_FALSE(linear.input.equal(batch("linear", 1).input));
}

}  // namespace
}  // namespace shape::measure
