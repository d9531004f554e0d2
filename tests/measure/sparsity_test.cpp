#include "measure/sparsity.hpp"

#include <cmath>
#include <numbers>

#include <ATen/ops/zeros.h>
#include <gtest/gtest.h>

#include "measure/random_features.hpp"
#include "support/devices.hpp"

namespace shape::measure {
namespace {

TEST(Sparsity, MatchesTheClosedFormForLoudGaussianNoise) {
  // log E|z| − E log |z|, whatever the deviation.
  const double expected = (std::log(4 / std::numbers::pi) + std::numbers::egamma) / 2;
  const at::Tensor means = sparsity(testing::gaussian({20, 2, 64, 64}, 0).mul(1e3)).mean(0);
  for (int i = 0; i < kSparsityColumns; ++i) EXPECT_NEAR(means[i].item<double>(), expected, 0.01);
}

TEST(Sparsity, SeesAnEdgeOnlyAcrossItAndEvenInOneRow) {
  // One of ten differences is 1.
  const double expected = std::log(0.11) - (std::log(1.01) + 9 * std::log(0.01)) / 10;
  for (const int height : {1, 5}) {
    const at::Tensor edge = at::zeros({1, 3, height, 11});
    edge.slice(3, 4).fill_(1);
    for (const int along : {0, 1}) {
      const at::Tensor row = sparsity(along == 0 ? edge : edge.transpose(2, 3))[0];
      for (int i = 0; i < kSparsityColumns; ++i)
        EXPECT_NEAR(row[i].item<double>(), i == along ? expected : 0, 1e-5);
    }
  }
}

TEST(Sparsity, DirectionsWithoutDifferencesAddNothingToTheDistance) {
  const auto distance = [](int width) {
    return RandomFeatures::distance(sparsity(testing::gaussian({2000, 1, 1, width}, 1)),
                                    sparsity(testing::gaussian({2000, 1, 1, width}, 2)));
  };
  EXPECT_LT(distance(32), 0.02);
  EXPECT_EQ(distance(1), 0);
}

}  // namespace
}  // namespace shape::measure
