#include "process/method.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/spec.hpp"
#include "process/named_schedules.hpp"
#include "support/refusal.hpp"

namespace shape::process {
namespace {

using testing::is_refused_with;

Method method(const std::string& spec) { return make_method(spec, with_method({}, spec)); }

double sigma_of(const Level& level) { return double{level.input_noise} / level.input_signal; }

/// The chance that training draws a level of at most `sigma`.
double chance_below(const std::string& spec, double sigma) {
  double chance = 0;
  for (const Level& level : method(spec).levels()) {
    if (sigma_of(level) <= sigma) chance = level.cumulative;
  }
  return chance;
}

TEST(Schedule, EveryNameGivesFiniteFallingLevelsAtAnyLength) {
  for (const auto& named : named_schedules()) {
    for (const int timesteps : {2, 50, 1000, 20'000}) {
      const Ladder ladder = make_ladder(named.name, timesteps);
      ASSERT_EQ(ladder.size(), timesteps);
      for (int i = 1; i < timesteps; ++i) ASSERT_LT(ladder.log_snr(i), ladder.log_snr(i - 1));
      EXPECT_TRUE(std::isfinite(ladder.sigma(timesteps - 1))) << named.name;
    }
  }
}

TEST(Schedule, NamesFollowTheirFormulas) {
  const auto at = [](const char* spec, int i) { return make_ladder(spec, 1000).log_snr(i); };
  EXPECT_NEAR(at("shifted-cosine:0.25", 300), at("cosine", 300) - std::log(16), 1e-9);
  EXPECT_NEAR(at("uniform-log-snr:6,-12", 333), 0, 1e-9);
  EXPECT_NEAR(at("sigmoid", 499), 0, 1e-9);
  EXPECT_NEAR(at("flow", 249), 2 * std::log(3), 1e-9);
  EXPECT_NEAR(at("zero-snr", 0), at("linear", 0), 1e-9);
  EXPECT_EQ(make_ladder("zero-snr", 1000).alpha_bar(999), 0);
  // For white data the error is 1 − α², so time runs as 1 − α^1.5.
  EXPECT_NEAR(make_ladder("constant-rate:1,10,10", 1000).alpha_bar(499), std::pow(0.5, 4 / 3.0),
              1e-5);
  EXPECT_EQ(make_ladder("constant-rate", 9, "1,10,10").log_snr(4),
            make_ladder("constant-rate:1,10,10", 9).log_snr(4));
}

TEST(Method, DensitiesAreDrawnAsTheirDistributionsSay) {
  // The tails take up to 2% of the draws.
  EXPECT_NEAR(chance_below("laplace", std::exp(-0.25)), std::exp(-1) / 2, 0.01);
  EXPECT_NEAR(chance_below("cauchy:1,0.5", std::exp(-0.75)), 0.25, 0.01);
  EXPECT_NEAR(chance_below("edm", 1), 0.8413, 0.01);
  EXPECT_NEAR(chance_below("rectified-flow+logit-normal", std::numbers::e), 0.8413, 0.002);
}

TEST(Method, UnderBetaTheFirstTimestepsShareIsAPowerOfOneOverT) {
  for (const double alpha : {0.3, 0.8, 1.0, 1.5}) {
    const auto levels = method(fmt::format("linear+diffusion.draw=beta:{},1", alpha)).levels();
    EXPECT_FLOAT_EQ(levels[0].cumulative, std::pow(1e-3, alpha));
  }
  EXPECT_FLOAT_EQ(method("karras+edm+bttdm").levels()[0].cumulative, std::pow(1e-3, 0.8));
  EXPECT_FLOAT_EQ(method("ncsn+diffusion.draw=beta:1,2").levels()[499].cumulative, 0.75);
}

TEST(Method, TrainingCoversEveryLevelThatSamplingMeets) {
  for (const char* spec : {"laplace", "cauchy", "edm", "ncsn", "adaptive", "linear+edm",
                           "spline:0.01,0.02+rectified-flow"}) {
    const Method made = method(spec);
    const std::vector<Level> levels = made.levels();
    const std::vector<double> sigmas = made.sampling_levels(1000);
    EXPECT_GT(sigmas.front(), 79) << spec;
    EXPECT_GE(sigma_of(levels.back()) * 1.0001, sigmas.front()) << spec;
    EXPECT_LE(sigma_of(levels.front()) * 0.9999, sigmas.back()) << spec;
  }
}

TEST(Method, EdmAndNcsnKeepTheirLaddersUnderAnySchedule) {
  const std::vector<double> edm = method("cosine+edm").sampling_levels(18);
  EXPECT_NEAR(edm.front(), 80, 1e-6);
  EXPECT_NEAR(edm[1], 57.586, 1e-3);
  EXPECT_NEAR(edm.back(), 0.002, 1e-9);
  const std::vector<double> ncsn = method("linear+ncsn").sampling_levels(3);
  EXPECT_NEAR(ncsn[1], std::sqrt(100 * 0.02), 1e-6);
  EXPECT_NEAR(method("edm").sampling_levels(1).at(0), 80, 1e-6);
}

TEST(Method, EachPredictionHasItsPublishedTarget) {
  const auto level = [](const char* spec) { return method(spec).levels()[300]; };
  const double alpha_bar = make_ladder("linear", 1000).alpha_bar(300);
  EXPECT_FLOAT_EQ(level("v-prediction").target_noise, std::sqrt(alpha_bar));
  EXPECT_FLOAT_EQ(level("v-prediction").target_signal, -std::sqrt(1 - alpha_bar));
  EXPECT_EQ(level("x0-prediction").target_signal, 1);
  EXPECT_EQ(level("x0-prediction").target_noise, 0);
  EXPECT_FLOAT_EQ(level("ncsn").target_noise, -1);

  const Level flow = level("rectified-flow");
  EXPECT_THAT(
      flow, ::testing::FieldsAre(::testing::_, ::testing::FloatEq(0.699), ::testing::FloatEq(0.301),
                                 ::testing::FloatEq(301), ::testing::FloatEq(-1),
                                 ::testing::FloatEq(1), 1, ::testing::_, ::testing::_));
  // EDM gives its input and its target unit variance.
  for (const Level& edm : method("edm").levels()) {
    ASSERT_NEAR(std::hypot(edm.input_signal * 0.5, edm.input_noise), 1, 1e-6);
    ASSERT_NEAR(std::hypot(edm.target_signal * 0.5, edm.target_noise), 1, 1e-6);
  }
}

TEST(Method, AWeightMeansTheSameUnderEveryPrediction) {
  for (const int t : {20, 600}) {
    const double snr = std::exp(make_ladder("linear", 1000).log_snr(t));
    const auto weight = [&](const char* spec) { return method(spec).levels()[t].weight; };
    EXPECT_FLOAT_EQ(weight("min-snr"), std::min(snr, 5.0) / snr);
    EXPECT_FLOAT_EQ(weight("min-snr+v-prediction"), std::min(snr, 5.0) / (snr + 1));
    EXPECT_FLOAT_EQ(weight("min-snr+x0-prediction"), std::min(snr, 5.0));
    EXPECT_FLOAT_EQ(weight("p2"), 1 / (1 + snr));
    EXPECT_FLOAT_EQ(weight("sigmoid-weight"), 1 / (1 + std::exp(std::log(snr) - 2)));
  }
}

TEST(Method, ImpossibleChoicesAreRefusedWithTheReason) {
  const auto making = [](const char* spec) { return [=] { method(spec); }; };
  EXPECT_THAT(making("zero-snr"), is_refused_with("zero SNR", "v-prediction"));
  EXPECT_THAT(making("linear+diffusion.ladder=flow"), is_refused_with("zero SNR"));
  EXPECT_THAT(making("betas:x:0.5,1+diffusion.timesteps=2"), is_refused_with("whole run"));
  EXPECT_THAT(making("linear+diffusion.ladder=laplace"), is_refused_with("does not reach noise"));
  EXPECT_THAT(making("linear+diffusion.draw=beta:0"), is_refused_with("α", "0.01"));
  EXPECT_THAT(making("linear+diffusion.weight=p3"), is_refused_with("p3", "min-snr, p2"));
  EXPECT_THAT(making("cosine:1"), is_refused_with("at most 0"));
  EXPECT_THAT(making("karras:5,1"), is_refused_with("karras:5,1"));
  for (const Level& level : method("zero-terminal-snr+min-snr").levels()) {
    ASSERT_TRUE(
        std::isfinite(level.target_signal + level.target_noise + level.weight + level.error_scale));
  }
}

}  // namespace
}  // namespace shape::process
