#include "features/distances.hpp"

#include <cmath>

#include <ATen/ops/cdist.h>
#include <ATen/ops/full.h>
#include <ATen/ops/linalg_eigvals.h>
#include <ATen/ops/real.h>
#include <ATen/ops/tensor.h>
#include <gmock/gmock.h>

#include "base/error.hpp"
#include "base/random.hpp"
#include "base/stop.hpp"
#include "support/devices.hpp"

namespace shape::features {
namespace {

using namespace shape::testing;

/// The CPU, and the GPU if there is one.
class Distances : public ::testing::TestWithParam<c10::Device> {};

std::vector<c10::Device> places() {
  std::vector<c10::Device> all;
  for (const device::Device& device : kernel_devices()) all.push_back(device.where);
  return all;
}

INSTANTIATE_TEST_SUITE_P(On, Distances, ::testing::ValuesIn(places()));

TEST_P(Distances, FrechetMatchesTheClosedFormInTwoDimensions) {
  // The covariances are [1 2; 2 4] and [1 -0.5; -0.5 1]. For 2 × 2 matrices,
  // tr √M = √(tr M + 2 √det M); here tr AB = 3 and det AB = 0.
  const at::Tensor a = at::tensor({0., 0., 1., 2., 2., 4.}).view({3, 2});
  const at::Tensor b = at::tensor({1., 0., -1., 1., 0., -1.}).view({3, 2});
  EXPECT_NEAR(frechet_distance(a, b, GetParam()), 5 + 5 + 2 - 2 * std::sqrt(3), 1e-7);
}

TEST_P(Distances, FrechetMatchesTheDefinitionForAnyNumberOfRows) {
  for (const auto& [rows_a, rows_b] : {std::pair(2500, 1100), {7, 300}, {300, 12}, {5, 9}}) {
    const at::Tensor a = gaussian({rows_a, 12}, 1).mm(gaussian({12, 12}, 2)).add(100);
    const at::Tensor b = gaussian({rows_b, 12}, 3).mm(gaussian({12, 12}, 4)).add(101);
    const at::Tensor x = a.to(at::kDouble).t();
    const at::Tensor y = b.to(at::kDouble).t();
    const at::Tensor overlap = at::real(at::linalg_eigvals(x.cov().mm(y.cov())).sqrt()).sum();
    const at::Tensor expected =
        x.mean(1).sub(y.mean(1)).square().sum().add(x.cov().add(y.cov()).trace()).sub(overlap, 2);
    EXPECT_NEAR(frechet_distance(a, b, GetParam()), expected.item<double>(), 1e-4) << rows_a;
  }
}

TEST_P(Distances, FrechetIsAccurateForSingularCovariances) {
  const at::Tensor few = gaussian({5, 40}, 1).to(at::kDouble);
  const at::Tensor flat = gaussian({200, 5}, 2).to(at::kDouble).mm(few);
  for (const at::Tensor& table : {few, flat, at::full({50, 40}, 3.0, at::kDouble)}) {
    EXPECT_THAT(frechet_distance(table, table, GetParam()),
                ::testing::AllOf(::testing::Ge(0), ::testing::Lt(1e-10)));
    EXPECT_NEAR(frechet_distance(table, table.add(0.5), GetParam()), 10, 1e-10);
  }
}

double squared_mmd(const at::Tensor& a, const at::Tensor& b) {
  const auto kernel = [](const at::Tensor& x, const at::Tensor& y) {
    return x.to(at::kDouble).mm(y.to(at::kDouble).t()).div(x.size(1)).add(1).pow(3);
  };
  const auto within = [&](const at::Tensor& x) {
    return kernel(x, x).fill_diagonal_(0).sum().item<double>() / (x.size(0) * (x.size(0) - 1));
  };
  return within(a) + within(b) - 2 * kernel(a, b).mean().item<double>();
}

TEST_P(Distances, KernelDistanceOfSmallTablesIsTheirUnbiasedEstimate) {
  const at::Tensor a = gaussian({60, 8}, 1);
  const at::Tensor b = gaussian({60, 8}, 2).add(0.5);
  const KernelDistance distance = kernel_distance(a, b, GetParam());
  EXPECT_NEAR(distance.mean, squared_mmd(a, b), 1e-6);
  EXPECT_NEAR(distance.deviation, 0, 1e-12);
}

TEST_P(Distances, KernelDistanceAveragesSubsetsOfTheLargerTable) {
  // In the first the subsets share a kernel matrix, of two blocks; in the second they do not.
  for (const auto& [many, few] : {std::pair(1100, 120), {1100, 30}}) {
    const at::Tensor a = gaussian({many, 8}, 1);
    const at::Tensor b = gaussian({few, 8}, 2).add(0.5);
    std::vector<double> estimates;
    for (RandomKey key{.purpose = Purpose::subsets}; key.step < 100; ++key.step) {
      std::vector<int64_t> rows(few);
      for (int i = 0; i < few; ++i) rows[i] = key.permute(i, many);
      estimates.push_back(squared_mmd(a.index_select(0, at::tensor(rows)), b));
    }
    const KernelDistance distance = kernel_distance(a, b, GetParam());
    EXPECT_NEAR(distance.mean, at::tensor(estimates).mean().item<double>(), 1e-6);
    EXPECT_NEAR(distance.deviation, at::tensor(estimates).std(false).item<double>(), 1e-6);
  }
}

TEST_P(Distances, PrecisionAndRecallMatchDenseDistancesFarFromTheOrigin) {
  const at::Tensor real = gaussian({1300, 6}, 1).add(1000);
  const at::Tensor generated = gaussian({1100, 6}, 2).mul(0.6).add(1000.5);
  const auto share_inside = [](const at::Tensor& points, const at::Tensor& centres) {
    const at::Tensor c = centres.to(at::kDouble);
    const at::Tensor radii = std::get<0>(at::cdist(c, c).kthvalue(4));
    return at::cdist(points.to(at::kDouble), c).le(radii).any(1).to(at::kDouble).mean();
  };
  const Coverage coverage = precision_and_recall(real, generated, GetParam());
  EXPECT_NEAR(coverage.precision, share_inside(generated, real).item<double>(), 1e-12);
  EXPECT_NEAR(coverage.recall, share_inside(real, generated).item<double>(), 1e-12);
  EXPECT_GT(coverage.precision, coverage.recall + 0.2);
}

TEST_P(Distances, AreNotANumberForBrokenOrTooFewRows) {
  const at::Tensor good = gaussian({10, 4}, 1);
  std::vector<at::Tensor> bad = {good.slice(0, 0, 0), good.slice(0, 0, 1)};
  for (const float value : {NAN, INFINITY, -INFINITY}) {
    bad.push_back(good.clone());
    bad.back()[7][2] = value;
  }
  for (const at::Tensor& table : bad) {
    EXPECT_TRUE(std::isnan(frechet_distance(good, table, GetParam())));
    EXPECT_TRUE(std::isnan(kernel_distance(table, good, GetParam()).mean));
    EXPECT_TRUE(std::isnan(precision_and_recall(good, table, GetParam()).recall));
  }
}

TEST(DistancesDeathTest, StopOnRequest) {
  // A request cannot be taken back, so it is made in a process of its own.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto interrupted = [] {
    const at::Tensor table = gaussian({3000, 4}, 1);
    request_stop();
    try {
      precision_and_recall(table, table, at::kCPU);
    } catch (const Stopped&) {
      std::_Exit(75);
    }
  };
  EXPECT_EXIT(interrupted(), ::testing::ExitedWithCode(75), "");
}

}  // namespace
}  // namespace shape::features
