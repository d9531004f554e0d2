#include <numbers>

#include <gtest/gtest.h>

#include "base/random.hpp"
#include "stats/correlation.hpp"
#include "stats/dynamics.hpp"
#include "stats/summary.hpp"

namespace shape::stats {
namespace {

using Values = std::vector<double>;

TEST(Summary, IsTheMeanAndTheSampleDeviation) {
  const Summary summary = summarise(Values{1e9 + 1, 1e9 + 2, 1e9 + 6});
  EXPECT_EQ(summary.mean, 1e9 + 3);
  EXPECT_DOUBLE_EQ(summary.deviation, std::sqrt(7));
  EXPECT_TRUE(std::isnan(summarise(Values{1}).deviation));
}

TEST(Spearman, MatchesTheFormulaOfRankDifferences) {
  // The ranks differ by 1, 1, 0, 1 and 1.
  EXPECT_DOUBLE_EQ(spearman(Values{1, 2, 3, 4, 5}, Values{0.2, -7, 3, INFINITY, 9}).rho,
                   1 - 6.0 * 4 / 120);
  // Ranks 1, 2.5, 2.5, 4 against 4, 3, 2, 1, once the pair with a NaN has gone.
  const Correlation tied = spearman(Values{1, 2, 2, NAN, 3}, Values{4, 3, 2, 0, 1});
  EXPECT_EQ(tied.count, 4);
  EXPECT_DOUBLE_EQ(tied.rho, -4.5 / std::sqrt(4.5 * 5));
  EXPECT_TRUE(std::isnan(spearman(Values{1, 2, 3}, Values{5, 5, 5}).rho));
}

TEST(Spearman, APerfectOrderOfFourMayBeChanceButNotOneOfFive) {
  // Such orders come up by chance once in 12 and once in 60.
  EXPECT_LT(spearman(Values{1, 2, 3, 4}, Values{1, 2, 3, 4}).low, 0);
  EXPECT_GT(spearman(Values{1, 2, 3, 4, 5}, Values{1, 2, 3, 4, 5}).low, 0);
}

TEST(Spearman, ItsIntervalCoversTheTruth) {
  RandomStream random({});
  for (const int count : {5, 8, 30}) {
    for (const double pearson : {0.0, 0.6, 0.9}) {
      const double truth = 6 / std::numbers::pi * std::asin(pearson / 2);
      int covered = 0;
      for (int trial = 0; trial < 1000; ++trial) {
        Values x(count);
        Values y(count);
        for (int i = 0; i < count; ++i) {
          x[i] = random.normal();
          y[i] = pearson * x[i] + std::sqrt(1 - pearson * pearson) * random.normal();
        }
        const Correlation found = spearman(x, y);
        covered += found.low <= truth && truth <= found.high;
      }
      EXPECT_GT(covered, 930) << count << ' ' << pearson;
      if (count == 30) {
        EXPECT_LT(covered, 980) << pearson;
      }
    }
  }
}

TEST(GradientSpread, CountsSpikesAgainstTheirSurroundingsAndNotTheStart) {
  std::vector<StepRecord> curve(1000);
  for (int i = 0; i < 1000; ++i) curve[i].gradient_norm = i < 100 ? 500 : i < 400 ? 8 : 1;
  curve[700].gradient_norm = 5;
  curve[800].gradient_norm = 2;
  const GradientSpread spread = gradient_spread(curve);
  EXPECT_EQ(spread.spikes, 1);
  EXPECT_EQ(spread.peak, 5);
  EXPECT_DOUBLE_EQ(spread.mean, (300 * 8 + 598 + 5 + 2) / 900.0);

  const std::vector<StepRecord> skipped = {{0, 1}, {0, INFINITY}, {0, 3}, {0, NAN}};
  EXPECT_DOUBLE_EQ(gradient_spread(skipped).deviation, std::sqrt(2));
}

TEST(StepsToReach, InterpolatesTheFirstCrossing) {
  const std::vector<Validation> curve = {{100, 4}, {200, 2}, {300, 3.5}, {400, 1}};
  EXPECT_EQ(steps_to_reach(curve, 3), 150);
  EXPECT_EQ(steps_to_reach(curve, 9), 100);
  EXPECT_EQ(steps_to_reach(curve, 1), 400);
  EXPECT_EQ(steps_to_reach(curve, 0.9), std::nullopt);
}

}  // namespace
}  // namespace shape::stats
