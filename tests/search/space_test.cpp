#include "search/space.hpp"

#include <numeric>

#include <gmock/gmock.h>

#include "base/error.hpp"
#include "base/spec.hpp"
#include "process/schedule.hpp"
#include "search/propose.hpp"
#include "search/search.hpp"

namespace shape::search {
namespace {

using ::testing::DoubleNear;
using ::testing::Pointwise;

Space joint(Family family, std::optional<double> limit = -7.7) {
  return {{.search = {.family = family, .vary_draw = true, .vary_weight = true}}, limit};
}

/// In log-SNR, over all but the given share of timesteps at each end.
double farthest_apart(std::string_view one, std::string_view other, double left_out) {
  const auto first = process::make_ladder(one, 1000);
  const auto second = process::make_ladder(other, 1000);
  double most = 0;
  for (int i = static_cast<int>(1000 * left_out); i < 1000 * (1 - left_out); ++i)
    most = std::max(most, std::abs(first.log_snr(i) - second.log_snr(i)));
  return most;
}

TEST(Space, EveryCandidateIsAMethodThatEndsInNoise) {
  for (const Family family : {Family::spline, Family::log_snr}) {
    const Space space = joint(family);
    std::vector<Theta> thetas = sobol_candidates(space, 0, 12, 1);
    thetas.push_back(space.theta(std::vector(8, 0.0)));
    thetas.push_back(space.theta(std::vector(8, 1.0)));
    for (const Theta& theta : thetas) {
      const std::string spec = space.spec(theta);
      const Settings settings = with_method({}, spec);
      EXPECT_EQ(settings.diffusion.draw, fmt::format("beta:{},{}", theta[5], theta[6]));
      EXPECT_EQ(settings.diffusion.weight, fmt::format("sigmoid:{}", theta[7]));
      EXPECT_LE(process::make_ladder(spec, 1000).terminal_log_snr(), -7.7) << spec;
      EXPECT_THAT(space.features_of(spec), Pointwise(DoubleNear(1e-3), space.features(theta)));
    }
  }
}

TEST(Space, ByDefaultSearchesAllThatTheRunLeavesOpen) {
  const auto spec = [](const Settings& settings) {
    const Space space(settings, -7.7);
    return space.spec(space.theta(std::vector(space.dimension(), 0.5)));
  };
  using ::testing::MatchesRegex;
  EXPECT_THAT(spec({}),
              MatchesRegex("log-snr:[^+]*\\+diffusion.draw[^+]*\\+diffusion.weight[^+]*"));
  EXPECT_THAT(spec(with_method({}, "min-snr")),
              MatchesRegex("log-snr:[^+]*\\+diffusion.draw[^+]*"));
  EXPECT_THAT(spec(with_method({}, "adaptive")), MatchesRegex("log-snr:[^+]*"));
  EXPECT_THAT(spec({.search = {.theta_max = 0.1}}), MatchesRegex("spline:.*\\+.*"));
  EXPECT_THAT(spec({.search = {.command = {"train"}}}), MatchesRegex("spline:[^+]*"));
  EXPECT_THAT(spec(from_toml("search.trials = 50", "an earlier release's")),
              MatchesRegex("spline:[^+]*"));
}

TEST(Space, StartsTakeTheUsualNumbersOfBareNames) {
  const Space space = joint(Family::spline);
  EXPECT_EQ(space.features_of("linear+diffusion.draw=beta+diffusion.weight=sigmoid"),
            space.features_of("linear+bttdm+sigmoid-weight"));
}

TEST(Space, PullBackMatchesDifferences) {
  const std::vector<double> unit = {0.3, 0.1, 0.9, 0.6, 0.7, 0.2, 0.5, 0.8};
  for (const Family family : {Family::spline, Family::log_snr}) {
    const Space space = joint(family);
    std::vector<double> gradient(space.features(space.theta(unit)).size());
    for (size_t i = 0; i < gradient.size(); ++i) gradient[i] = std::sin(i + 1.0);
    const auto at = [&](size_t k, double step) {
      std::vector<double> moved = unit;
      moved[k] += step;
      const std::vector<double> features = space.features(space.theta(moved));
      return std::inner_product(features.begin(), features.end(), gradient.begin(), 0.0);
    };
    for (size_t k = 0; k < unit.size(); ++k) {
      EXPECT_NEAR(space.pull_back(unit, gradient)[k], (at(k, 1e-6) - at(k, -1e-6)) / 2e-6, 1e-6);
    }
  }
}

TEST(Space, TheLogSnrFamilyHasLaplaceAndComesCloseToCosine) {
  const auto nearest = [](const Space& space, const std::string& spec) {
    return space.spec(opening(space, {&spec, 1}, 1, 42)[0]);
  };
  EXPECT_LT(farthest_apart(nearest(joint(Family::log_snr, std::nullopt), "laplace"), "laplace", 0),
            1e-3);
  EXPECT_LT(farthest_apart(nearest(joint(Family::log_snr), "cosine"), "cosine", 0.01), 0.4);
}

TEST(Space, ASearchStartsFromTheNearestCandidates) {
  const Space space = joint(Family::spline);
  Search search({}, 42, space, {.starts = {"linear+bttdm+sigmoid-weight", "constant-rate"}});
  const std::vector<Evaluation> first = search.ask();
  EXPECT_LT(farthest_apart(first[0].task.schedule, "linear", 0), 0.02);
  EXPECT_THAT(std::span(first[0].task.theta).last(3), Pointwise(DoubleNear(1e-3), {0.8, 1.0, 2.0}));
  EXPECT_LT(farthest_apart(first[1].task.schedule, "constant-rate", 0.2), 2.5);
  EXPECT_EQ(first[2].task.theta, sobol_candidates(space, 2, 1, 42)[0]);
}

TEST(Space, AStartIsTriedOnceThoughItIsASobolPointOrNamedTwice) {
  for (const Family family : {Family::spline, Family::log_snr}) {
    const Space space = joint(family);
    const std::vector<Theta> sobol = sobol_candidates(space, 0, 6, 42);
    const std::vector<std::string> starts = {space.spec(sobol[3]), space.spec(sobol[2])};
    const std::vector<Theta> points = opening(space, starts, 4, 42);
    EXPECT_THAT(std::span(points).subspan(2), ::testing::ElementsAre(sobol[4], sobol[5]));
    const std::vector<std::string> twice = {"cosine", "cosine"};
    EXPECT_EQ(opening(space, twice, 2, 42)[1], sobol[2]);
  }
}

TEST(Space, LogSnrPointsMustFallAndBeNumbers) {
  for (const char* spec :
       {"log-snr:1,1", "log-snr:-1,2", "log-snr:3", "log-snr:40,0", "log-snr:3,x"})
    EXPECT_THROW(process::make_ladder(spec, 1000), InputError) << spec;
}

}  // namespace
}  // namespace shape::search
