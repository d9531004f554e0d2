#include "search/rungs.hpp"

#include <deque>
#include <functional>

#include <gmock/gmock.h>

#include "base/error.hpp"
#include "search/budget.hpp"
#include "search/ranking.hpp"
#include "search/search.hpp"
#include "support/splines.hpp"

namespace shape::search {
namespace {

using ::testing::ElementsAre;
using Judge = std::function<Outcome(const Task&)>;

SearchSettings pruning() {
  return {.trials = 21, .initial = 3, .batch = 9, .rungs = 2, .finalists = 2, .repeats = 1};
}

/// A whole proxy takes an hour.
Outcome bowl(const Task& task) {
  constexpr std::array kHours = {6 / 9.0, 2 / 9.0, 1 / 9.0};
  if (task.trial < 0) return {.score = 100, .seconds = 3600};
  return {.score = std::pow(std::log(task.theta[0] / 1e-3), 2) + 50 * task.rungs_left,
          .seconds = task.seed == 42 ? 3600 * kHours[task.rungs_left] : 3600};
}

Search start(const SearchSettings& settings, History history = {}) {
  return {settings, 42, testing::splines(2, 50), std::move(history)};
}

/// Answers at most `answers` tasks. With `lanes`, it keeps so many busy.
History run(Search search, const Judge& judge = bowl, int answers = 1000, int lanes = 0) {
  for (auto round = search.ask(); !round.empty(); round = search.ask()) {
    for (std::deque open(round.begin(), round.end()); true; open.pop_front()) {
      if (const int spare = lanes - static_cast<int>(open.size()); spare > 0) {
        std::ranges::copy(search.ask_more(spare), std::back_inserter(open));
      }
      if (open.empty()) break;
      if (answers-- == 0) return search.history();
      search.tell(open.front().task, judge(open.front().task));
    }
  }
  return search.history();
}

/// How many trials stopped with 0, 1 and 2 rungs left.
std::array<int, 3> stops(const History& history) {
  std::array<int, 3> counts{};
  for (const Evaluation& trial : history.trials) ++counts.at(trial.task.rungs_left);
  return counts;
}

auto course(const History& history) {
  std::vector<std::tuple<std::string, State, std::vector<double>>> all;
  all.reserve(history.trials.size());
  for (const Evaluation& trial : history.trials)
    all.emplace_back(trial.task.schedule, trial.state, trial.outcome.partial);
  return std::pair(all, history.finalists);
}

double hours(const History& history) {
  double seconds = 0;
  for (const auto* group : {&history.trials, &history.baselines, &history.repeats}) {
    for (const Evaluation& one : *group) seconds += one.outcome.seconds;
  }
  return seconds / 3600;
}

TEST(Rungs, OneInThreeGoesOnAndTheCostIsAsForecast) {
  // 3 whole; 18 ninths, 6 times two more and 2 times the last six; 2 baselines; 4 repeats.
  constexpr double kHours = 3 + (18 + 12 + 12) / 9.0 + 2 + 4;
  for (const int lanes : {0, 3}) {
    const History history = run(start(pruning()), bowl, 1000, lanes);
    EXPECT_THAT(stops(history), ElementsAre(5, 4, 12));
    EXPECT_EQ(history.count(State::pruned), 16);
    EXPECT_TRUE(history.finished());
    EXPECT_NEAR(hours(history), kHours, 1e-9);
    EXPECT_NEAR(training_so_far(pruning(), history), kHours, 1e-9);
    for (const Evaluation& trial : history.trials) {
      EXPECT_EQ(std::isnan(trial.outcome.score), trial.state == State::pruned);
    }
    EXPECT_LT(best(history)->mean, 0.3);
  }
  EXPECT_NEAR(start(pruning()).planned(), kHours, 1e-9);
  EXPECT_NEAR(effort_of(pruning(), 1, 0.01, 1).seconds, kHours + 0.01 * (3 * 3 + 18 + 6 + 2 + 6),
              1e-9);
}

TEST(Rungs, AnInterruptionAnywhereChangesNothing) {
  const History whole = run(start(pruning()));
  History history;
  while (!history.finished()) history = run(start(pruning(), history), bowl, 1);
  EXPECT_EQ(course(history), course(whole));
  EXPECT_EQ(hours(history), hours(whole));
}

TEST(Rungs, TheLastPlacesAreRoundedUp) {
  SearchSettings settings = pruning();
  settings.trials = 5;
  const History history = run(start(settings));
  EXPECT_THAT(stops(history), ElementsAre(4, 0, 1));
  EXPECT_EQ(history.finalists.size(), 2);
}

TEST(Rungs, LateScoresAreScaledToTheSurvivorsEarlyMean) {
  const History history{
      .trials = {{{.trial = 0}, 0, State::done, {.score = 4, .partial = {10}}},
                 {{.trial = 1}, 0, State::done, {.score = 2, .partial = {20}}},
                 {{.trial = 2, .rungs_left = 1}, 0, State::pruned, {.partial = {30}}}}};
  std::vector<std::pair<double, double>> seen;
  for (const Observation& one : observations({.rungs = 1}, history))
    seen.emplace_back(one.shortfall, *one.score);
  using P = std::pair<double, double>;
  EXPECT_THAT(seen, ElementsAre(P(1, 10), P(1, 20), P(1, 30), P(0, 20), P(0, 10)));
}

TEST(Rungs, LateScoresLeadTheSearchToASlowStarter) {
  // The first rung likes θ₁ = 10⁻⁴; the later ones 10⁻³.
  const auto crossing = [](const Task& task) -> Outcome {
    if (task.trial < 0) return {.score = 100};
    return {.score = std::abs(std::log10(task.theta[0]) + (task.rungs_left == 2 ? 4 : 3))};
  };
  SearchSettings settings = pruning();
  settings.trials = 54;
  EXPECT_LT(best(run(start(settings), crossing))->mean, 0.25);
}

TEST(Rungs, AFailureGivesUpItsPlaceAndABrokenLastRungIsTriedAgain) {
  int failures = 1;
  const auto flaky = [&](const Task& task) {
    return task.trial >= 0 && task.rungs_left == 0 && failures-- > 0 ? Outcome{.failure = "crash"}
                                                                     : bowl(task);
  };
  const History history = run(start(pruning()), flaky);
  EXPECT_EQ(history.count(State::failed), 1);
  EXPECT_EQ(history.finalists.size(), 2);

  failures = 1000;
  Search broken = start(pruning());
  const auto go_on = [&] {
    for (auto round = broken.ask(); !round.empty(); round = broken.ask()) {
      for (const Evaluation& open : round) broken.tell(open.task, flaky(open.task));
    }
  };
  EXPECT_THROW(go_on(), Error);
  EXPECT_TRUE(run(start(pruning(), broken.history())).finished());
}

TEST(Rungs, ACommandIsPrunedOnlyOnRequest) {
  SearchSettings settings = pruning();
  settings.command = {"train"};
  EXPECT_EQ(start(settings).ask().front().task.rungs_left, 0);
  settings.prune_command = true;
  EXPECT_EQ(start(settings).ask().front().task.rungs_left, 2);
}

TEST(Budget, IsKeptAndNearlySpentAndALargerOneExtends) {
  for (const int lanes : {0, 3}) {
    SearchSettings settings = pruning();
    settings.trials = 1000;
    settings.device_hours = 13.05;
    const History first = run(start(settings), bowl, 1000, lanes);
    EXPECT_THAT(hours(first), ::testing::AllOf(::testing::Gt(12), ::testing::Lt(13.05)));
    EXPECT_EQ(effort_of(settings, 3600, 0, 1).trials, first.trials.size());
    EXPECT_TRUE(first.finished() && has_all_trials(settings, first));
    EXPECT_TRUE(start(settings, first).ask().empty());

    settings.device_hours = 18;
    EXPECT_FALSE(has_all_trials(settings, first));
    const History second = run(start(settings, first), bowl, 1000, lanes);
    EXPECT_GT(second.trials.size(), first.trials.size());
    EXPECT_LT(hours(second), 18 + 1e-9);
    EXPECT_TRUE(second.finished());
  }
}

TEST(Budget, PatienceEndsASearchThatFindsNothingBetter) {
  const auto first_is_best = [](const Task& task) { return Outcome{.score = 1.0 * task.trial}; };
  SearchSettings settings{.trials = 100, .initial = 4, .batch = 2, .patience = 5};
  const History history = run(start(settings), first_is_best);
  EXPECT_EQ(history.trials.size(), 10);
  EXPECT_EQ(history.ending, Ending{.patience = 5});
  EXPECT_TRUE(history.finished());
  settings.patience = 7;
  EXPECT_EQ(run(start(settings, history), first_is_best).trials.size(), 12);
}

}  // namespace
}  // namespace shape::search
