#include "search/spline_space.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "base/random.hpp"
#include "process/ladder.hpp"
#include "process/spline.hpp"
#include "support/refusal.hpp"

namespace shape::search {
namespace {

using shape::testing::is_refused_with;

double terminal_log_snr(const Theta& theta, int timesteps) {
  return process::Ladder(process::spline_betas(theta, timesteps)).terminal_log_snr();
}

std::vector<double> random_unit(int dimension, uint32_t seed) {
  RandomStream random({.seed = seed});
  std::vector<double> unit(dimension);
  for (double& position : unit) position = random.uniform();
  return unit;
}

void expect_only_valid_schedules(const SplineBounds& bounds) {
  const SplineSpace space(bounds);
  for (uint32_t seed = 0; seed < 40; ++seed) {
    std::vector<double> unit = random_unit(bounds.control_points, seed);
    if (seed < 2) std::ranges::fill(unit, seed);
    if (seed % 4 == 2) std::ranges::transform(unit, unit.begin(), [](double u) { return u > 0.8; });
    const Theta theta = space.theta(unit);
    ASSERT_EQ(theta.size(), bounds.control_points);
    ASSERT_TRUE(std::ranges::is_sorted(theta));
    ASSERT_GE(theta.front(), bounds.theta_min);
    ASSERT_LE(theta.back(), bounds.theta_max);
    ASSERT_LE(terminal_log_snr(theta, bounds.timesteps), *bounds.max_terminal_log_snr);
  }
}

TEST(SplineSpace, EveryPointIsValid) {
  for (const int count : {2, 3, 4, 5, 16, 64}) {
    SCOPED_TRACE(count);
    expect_only_valid_schedules({count, 1e-5, 0.05, 1000, -7.7});
    expect_only_valid_schedules({count, 1e-12, 0.999, 10, -7.7});
    expect_only_valid_schedules({count, 1e-12, 0.5, 2, 25});
    expect_only_valid_schedules({count, 1e-3, 0.05, 200, -10});
  }
}

TEST(SplineSpace, ALimitThatOnlyTheNoisiestScheduleMeetsStillHolds) {
  expect_only_valid_schedules({5, 1e-5, 0.05, 100, terminal_log_snr(Theta(5, 0.05), 100)});
}

TEST(SplineSpace, ATightLimitDoesNotCollapseTheCube) {
  const SplineSpace space({5, 1e-5, 0.05, 160, -7.7});
  std::set<Theta> distinct;
  for (uint32_t seed = 0; seed < 50; ++seed) distinct.insert(space.theta(random_unit(5, seed)));
  EXPECT_EQ(distinct.size(), 50);
}

TEST(SplineSpace, ValidSchedulesStayWhereTheyAre) {
  const SplineSpace space({5, 1e-5, 0.05, 1000, -7.7});
  const Theta theta = {1e-5, 1e-4, 0.003, 0.01, 0.04};
  EXPECT_THAT(space.theta(space.unit_point(theta)),
              ::testing::Pointwise(::testing::DoubleNear(1e-15), theta));
}

TEST(SplineSpace, AQuietScheduleIsRaisedOnlyJustEnoughAndAtItsNoisyEnd) {
  const std::vector<double> origin(5);
  const Theta raised = SplineSpace({5, 1e-5, 0.05, 1000, -7.7}).theta(origin);
  EXPECT_GT(terminal_log_snr(raised, 1000), -7.85);
  EXPECT_EQ(raised[2], 1e-5);
  EXPECT_EQ(SplineSpace({5, 1e-5, 0.05, 1000, std::nullopt}).theta(origin), Theta(5, 1e-5));
}

TEST(SplineSpace, FeaturesRunFromTheFirstBetaToTheMeanOfAll) {
  const SplineSpace space({5, 1e-4, 0.01, 1000, std::nullopt});
  const Theta theta = {1e-3, 1e-3, 2e-3, 6e-3, 0.01};
  const std::vector<double> betas = process::spline_betas(theta, 1000);
  const double mean = std::accumulate(betas.begin(), betas.end(), 0.0) / 1000;
  EXPECT_NEAR(space.features(theta).front(), 0.5, 1e-12);
  EXPECT_NEAR(space.features(theta).back(), std::log10(mean / 1e-4) / 2, 1e-12);
}

TEST(SplineSpace, PullBackMatchesDifferences) {
  for (const int count : {2, 5, 20}) {
    const SplineSpace space({count, 1e-5, 0.05, 1000, -7.7});
    const std::vector<double> slopes = random_unit(std::max(8, count), 99);
    const auto height = [&](std::vector<double> unit, int axis, double step) {
      unit[axis] += step;
      const std::vector<double> placed = space.features(space.theta(unit));
      return std::inner_product(placed.begin(), placed.end(), slopes.begin(), 0.0);
    };
    for (uint32_t seed = 0; seed < 20; ++seed) {
      const std::vector<double> unit = random_unit(count, seed);
      const std::vector<double> gradient = space.pull_back(unit, slopes);
      for (int axis = 0; axis < count; ++axis) {
        const double slope = (height(unit, axis, 1e-7) - height(unit, axis, -1e-7)) / 2e-7;
        EXPECT_NEAR(gradient[axis], slope, 1e-5);
      }
    }
  }
}

TEST(SplineSpace, RefusesBoundsThatCannotReachNoiseAndSaysWhatWould) {
  EXPECT_THAT([] { SplineSpace({5, 1e-5, 0.05, 100, -7.7}); },
              is_refused_with("search.theta_max = 0.05", "diffusion.timesteps = 100", "0.0741"));
  expect_only_valid_schedules({5, 1e-5, 0.0742, 100, -7.7});
}

}  // namespace
}  // namespace shape::search
