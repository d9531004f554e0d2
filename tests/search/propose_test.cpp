#include "search/propose.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include <gmock/gmock.h>

#include "base/error.hpp"
#include "base/random.hpp"
#include "process/ladder.hpp"
#include "process/spline.hpp"
#include "support/splines.hpp"

namespace shape::search {
namespace {

constexpr int kTimesteps = 1000;

Space space_of(int control_points) { return testing::splines(control_points, kTimesteps, -7.7); }

process::Ladder ladder_of(const Theta& theta) {
  return process::Ladder(process::spline_betas(theta, kTimesteps));
}

/// The root mean square distance of the log-SNR curve from that of a hidden, valid schedule.
double distance(const Theta& theta) {
  static const process::Ladder hidden = ladder_of({3e-5, 2e-4, 2e-3, 0.015, 0.035});
  const process::Ladder ladder = ladder_of(theta);
  double sum = 0;
  for (int i = 0; i < kTimesteps; ++i) sum += std::pow(ladder.log_snr(i) - hidden.log_snr(i), 2);
  return std::sqrt(sum / kTimesteps);
}

void observe(std::vector<Observation>& history, const std::vector<Theta>& thetas, uint32_t seed) {
  for (const Theta& theta : thetas) {
    const RandomKey key{.seed = seed, .purpose = Purpose::noise};
    history.push_back({theta, distance(theta) + 0.02 * key.normals(history.size())[0]});
  }
}

/// The true distance of the schedule recommended after a Sobol start and rounds of eight.
double search(const Space& space, int start, uint32_t rounds, uint32_t seed) {
  std::vector<Observation> history;
  observe(history, sobol_candidates(space, 0, start, seed), seed);
  for (uint32_t round = 0; round < rounds; ++round) {
    observe(history, propose(space, history, {}, 8, seed, round), seed);
  }
  return distance(history[rank_by_posterior(space, history).front()].theta);
}

TEST(Propose, ClearlyBeatsSobolAtTheSameBudget) {
  const Space space = space_of(5);
  constexpr int kSeeds = 8;
  double mean_log_ratio = 0;
  for (uint32_t seed = 0; seed < kSeeds; ++seed) {
    mean_log_ratio += std::log(search(space, 50, 0, seed) / search(space, 10, 5, seed)) / kSeeds;
  }
  EXPECT_GT(std::exp(mean_log_ratio), 2);
}

TEST(Propose, AllSchedulesAreValidAndDistinct) {
  for (const int control_points : {2, 5, 64}) {
    const Space space = space_of(control_points);
    std::vector<Theta> all = sobol_candidates(space, 0, 10, 1);
    std::vector<Observation> history;
    observe(history, {all.begin(), all.begin() + 7}, 1);
    history[2].score.reset();
    for (const Theta& theta : propose(space, history, std::span(all).last(3), 4, 1, 0)) {
      all.push_back(theta);
    }

    EXPECT_EQ(std::set<Theta>(all.begin(), all.end()).size(), 14);
    for (const Theta& theta : all) {
      EXPECT_TRUE(std::ranges::is_sorted(theta) && theta.front() >= 1e-5 && theta.back() <= 0.05);
      EXPECT_LE(ladder_of(theta).terminal_log_snr(), -7.7);
    }
  }
}

TEST(Propose, DoesNotRepeatAPendingSchedule) {
  const Space space = space_of(5);
  std::vector<Observation> history;
  observe(history, sobol_candidates(space, 0, 10, 1), 1);
  const std::vector<Theta> first = propose(space, history, {}, 1, 1, 0);
  EXPECT_EQ(propose(space, history, {}, 1, 1, 0), first);
  EXPECT_NE(propose(space, history, first, 1, 1, 0), first);
}

TEST(Propose, ASpaceOfOneScheduleYieldsThatSchedule) {
  const Theta only(3, 0.05);
  const Space space = testing::splines(3, kTimesteps, ladder_of(only).terminal_log_snr());
  const std::vector<Observation> history = {{only, 1.0}};
  EXPECT_THAT(propose(space, history, {}, 2, 1, 0), ::testing::ElementsAre(only, only));
}

TEST(Propose, NeedsAScoreAndSchedulesOfTheRightSize) {
  const std::vector<Observation> failed = {{{1e-4, 0.02}, std::nullopt}};
  EXPECT_THROW(propose(space_of(2), failed, {}, 1, 1, 0), Error);
  const std::vector<Observation> scored = {{{1e-4, 0.02}, 1.0}};
  EXPECT_THROW(propose(space_of(5), scored, {}, 1, 1, 0), Error);
}

TEST(SobolCandidates, ContinueOneSequence) {
  const Space space = space_of(5);
  const std::vector<Theta> whole = sobol_candidates(space, 0, 10, 3);
  EXPECT_EQ(sobol_candidates(space, 4, 6, 3), std::vector(whole.begin() + 4, whole.end()));
  EXPECT_NE(sobol_candidates(space, 0, 10, 4), whole);
}

TEST(RankByPosterior, OfVeryManyTrialsKeepsTheBest) {
  const Space space = space_of(2);
  std::vector<Observation> history;
  for (const Theta& theta : sobol_candidates(space, 0, 1500, 1)) {
    history.push_back({theta, std::hypot(std::log(theta[0] / 1e-3), std::log(theta[1] / 0.03))});
  }
  const std::vector<size_t> ranking = rank_by_posterior(space, history);
  EXPECT_EQ(std::set(ranking.begin(), ranking.end()).size(), 1000);
  const auto is_lower = [&](const Observation& other) {
    return other.score < history[ranking[0]].score;
  };
  EXPECT_LT(std::ranges::count_if(history, is_lower), 5);
}

TEST(RankByPosterior, ListsScoredTrialsByTheirPlaceInTheHistory) {
  const std::vector<Observation> history = {{{1e-5, 0.02}, std::nullopt},
                                            {{1e-2, 0.05}, 4.0},
                                            {{1e-3, 0.02}, NAN},
                                            {{1e-5, 0.05}, -2.0},
                                            {{3e-4, 0.03}, 0.0}};
  EXPECT_THAT(rank_by_posterior(space_of(2), history), ::testing::ElementsAre(3, 4, 1));
}

}  // namespace
}  // namespace shape::search
