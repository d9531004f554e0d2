#include "measure/scores.hpp"

#include <ATen/ops/avg_pool2d.h>
#include <ATen/ops/linalg_eigvalsh.h>
#include <gtest/gtest.h>

#include "images/load.hpp"
#include "process/schedule.hpp"
#include "support/devices.hpp"

namespace shape::measure {
namespace {

TEST(FeatureDistance, IsSmallForRealImagesAndRisesWithNoiseAndBlur) {
  const device::Device device = testing::kernel_devices().back();
  const data::Dataset dataset = data::split(
      images::decoded({.path = "builtin", .resolution = 16, .limit = 2500}), 500, device.where);
  const FeatureDistance distance(device, dataset.validation, 128);
  const auto spoiled = [&](double noise, double blur) {
    return distance(
        [&](int first, int count) {
          const at::Tensor x = dataset.training.floats(first, count);
          return x.lerp(at::avg_pool2d(x, 3, 1, 1, false, false), blur)
              .add(testing::gaussian(x.sizes(), first).to(device.where), noise);
        },
        500);
  };
  using Distances = FeatureDistance::Distances;
  const Distances real = spoiled(0, 0);
  for (const auto kind : {&Distances::frechet, &Distances::sparsity}) {
    EXPECT_LT(3 * (real.*kind), spoiled(0.1, 0).*kind);
    EXPECT_LT(spoiled(0.1, 0).*kind, spoiled(0.2, 0).*kind);
    EXPECT_LT(3 * (real.*kind), spoiled(0, 0.5).*kind);
    EXPECT_LT(spoiled(0, 0.5).*kind, spoiled(0, 1).*kind);
    EXPECT_TRUE(std::isnan(spoiled(NAN, 0).*kind));
  }
  // Only sparsity sees noise of three grey levels.
  const Distances faint = spoiled(0.024, 0);
  EXPECT_LT(faint.frechet, 1.5 * real.frechet);
  EXPECT_GT(faint.sparsity, 10 * real.sparsity);
}

TEST(DenoisingError, MatchesTheClosedFormForADenoiserThatDoesNothing) {
  // Its error is σ², which the yardstick turns into 1 + σ².
  double expected = 0;
  for (int level = 0; level < 8; ++level) expected += (1 + std::pow(0.05 * (1 << level), 2)) / 8;
  const auto identity = [](const at::Tensor& /*labels*/) -> sample::Denoiser {
    return [](const at::Tensor& x, double) { return x; };
  };
  EXPECT_NEAR(
      denoising_error({}, identity, testing::tiny_dataset({}, 1000).training, 32) / expected, 1,
      0.03);
}

TEST(OwnLoss, IsOneForAnUntrainedNetworkInAnyBatchSize) {
  const auto backbone = nets::make_backbone(testing::kTinyNetwork, 3);
  const process::Method method{process::make_ladder("linear", 1000)};
  const device::Device device = testing::kernel_devices().back();
  const sample::Model model(device, *backbone, method, backbone->layout().initial_weights(0));
  const data::Images images = testing::tiny_dataset(device).training;
  EXPECT_NEAR(own_loss(model, images, 32), 1, 0.06);
  EXPECT_NEAR(own_loss(model, images, 5), own_loss(model, images, 32), 1e-6);
}

TEST(PrincipalVariance, MatchesADenseSolver) {
  const data::Images images = testing::tiny_dataset({}, 500).training;
  const at::Tensor covariance =
      images.floats(0, images.count()).flatten(1).t().to(at::kDouble).cov();
  EXPECT_NEAR(
      principal_variances(images).largest / at::linalg_eigvalsh(covariance).max().item<double>(), 1,
      5e-3);
  EXPECT_NEAR(principal_variances(images).total / covariance.trace().item<double>(), 1, 5e-3);
}

}  // namespace
}  // namespace shape::measure
