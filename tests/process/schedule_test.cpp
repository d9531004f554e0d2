#include "process/schedule.hpp"

#include <algorithm>
#include <numbers>
#include <numeric>

#include "base/random.hpp"
#include "process/method.hpp"
#include "process/spline.hpp"
#include "support/refusal.hpp"

namespace shape::process {
namespace {

using testing::is_refused_with;

TEST(Spline, FourControlPointsGiveBernsteinsPolynomials) {
  const double t = 0.3;
  const double u = 1 - t;
  EXPECT_THAT(spline_basis(4, t),
              ::testing::Pointwise(::testing::DoubleNear(1e-15),
                                   {u * u * u, 3 * t * u * u, 3 * t * t * u, t * t * t}));
}

TEST(Spline, OrderedControlPointsGiveARisingCurveThroughTheEnds) {
  RandomStream random({.seed = 1});
  for (int count = 2; count <= 20; ++count) {
    std::vector<double> theta(count);
    for (double& point : theta) point = 1e-5 * std::pow(5000, random.uniform());
    std::ranges::sort(theta);
    const std::vector<double> betas = spline_betas(theta, 200);
    EXPECT_TRUE(std::ranges::is_sorted(betas)) << count;
    EXPECT_DOUBLE_EQ(betas.front(), theta.front());
    EXPECT_DOUBLE_EQ(betas.back(), theta.back());
    const std::vector<double> basis = spline_basis(count, random.uniform());
    EXPECT_NEAR(std::accumulate(basis.begin(), basis.end(), 0.0), 1, 1e-14);
  }
}

TEST(Schedule, LinearIsEvenlySpaced) {
  const Ladder ladder = make_ladder("linear", 1000);
  double product = 1;
  for (int i = 0; i < 1000; ++i) {
    const double beta = 1e-4 + (0.02 - 1e-4) * i / 999;
    EXPECT_NEAR(ladder.betas()[i], beta, 1e-17);
    EXPECT_NEAR(ladder.alpha_bar(i) / (product *= 1 - beta), 1, 1e-12);
  }
}

TEST(Schedule, CosineFollowsItsFormulaAndEndsFinite) {
  const Ladder ladder = make_ladder("cosine", 1000);
  const auto f = [](double t) { return std::cos((t + 0.008) / 1.008 * std::numbers::pi / 2); };
  EXPECT_NEAR(ladder.alpha_bar(499), std::pow(f(0.5) / f(0), 2), 1e-12);
  EXPECT_EQ(ladder.betas().back(), 0.999);
  EXPECT_TRUE(std::isfinite(ladder.sigma(999)));
}

TEST(Schedule, StaysExactAtBothExtremes) {
  EXPECT_NEAR(make_ladder("spline:1e-12,1e-12", 10).log_snr(0), std::log(1e12), 1e-9);
  EXPECT_NEAR(make_ladder("spline:0.05,0.05", 1000).terminal_log_snr(), 1000 * std::log(0.95),
              1e-9);
}

TEST(Schedule, ASpecGivesBackItsControlPoints) {
  const std::vector<double> theta = {1e-5, 1.0 / 3000, 0.05};
  EXPECT_TRUE(
      std::ranges::equal(make_ladder(spline_spec(theta), 50).betas(), spline_betas(theta, 50)));
  EXPECT_EQ(make_ladder("spline: 1e-4 , 0.02", 9).log_snr(4), make_ladder("linear", 9).log_snr(4));
}

TEST(Schedule, BadSpecsAreRefusedWithTheCause) {
  const auto making = [](const char* spec) { return [=] { make_ladder(spec, 1000); }; };
  EXPECT_THAT(making("lineer"), is_refused_with("lineer", "cosine, linear"));
  EXPECT_THAT(making("spline:0.01"), is_refused_with("two control points"));
  EXPECT_THAT(making("spline:0.02,0.01"), is_refused_with("0.01 follows 0.02"));
  for (const char* spec : {"spline:0,0.1", "spline:0.1,1", "spline:0.1,nan", "spline:0.1,,0.2",
                           "spline:0.1,0.2x", "spline:-0.1,0.2"}) {
    EXPECT_THAT(making(spec), is_refused_with("between 0 and 1"));
  }
}

TEST(LogSnr, AStraightLineIsFoundExactly) {
  std::vector<double> betas;
  double previous = 1;
  for (int i = 0; i < 101; ++i) {
    const double alpha_bar = 1 / (1 + std::exp(-(6 - 15 * i / 100.0)));
    betas.push_back(1 - alpha_bar / std::exchange(previous, alpha_bar));
  }
  const LogSnrFit fit = fit_log_snr(Ladder(betas));
  EXPECT_NEAR(fit.slope, -15, 1e-9);
  EXPECT_NEAR(fit.intercept, 6, 1e-9);
  EXPECT_NEAR(fit.r2, 1, 1e-12);
}

TEST(Spacing, StartsAtTheLastTimestepForAnyStepCount) {
  const Ladder ladder = make_ladder("cosine", 1000);
  for (const int steps : {1, 7, 300, 999, 1000, 2000}) {
    const std::vector<double> sigmas = timestep_spacing(ladder, steps);
    EXPECT_EQ(sigmas.size(), std::min(steps, 1000));
    EXPECT_EQ(sigmas.front(), ladder.sigma(999));
    EXPECT_EQ(std::ranges::adjacent_find(sigmas, std::less_equal{}), sigmas.end());
  }
}

TEST(Method, DdpmPredictsTheNoiseOfTheVariancePreservingMix) {
  const Method method{make_ladder("linear", 1000)};
  const std::vector<Level> levels = method.levels();
  for (const int t : {0, 1, 500, 999}) {
    EXPECT_FLOAT_EQ(levels[t].input_signal, std::sqrt(method.ladder.alpha_bar(t)));
    EXPECT_FLOAT_EQ(levels[t].input_noise, std::sqrt(1 - method.ladder.alpha_bar(t)));
    EXPECT_EQ(levels[t].condition, t);
    EXPECT_EQ(levels[t].target_signal, 0);
    EXPECT_EQ(levels[t].target_noise, 1);
    EXPECT_FLOAT_EQ(levels[t].cumulative, (t + 1) / 1000.F);
  }
}

}  // namespace
}  // namespace shape::process
