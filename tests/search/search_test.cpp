#include "search/search.hpp"

#include <deque>
#include <functional>
#include <ranges>
#include <set>

#include <gmock/gmock.h>

#include "base/error.hpp"
#include "search/propose.hpp"
#include "support/splines.hpp"

namespace shape::search {
namespace {

using Judge = std::function<Outcome(const Task&)>;

const SearchSettings kSettings{.trials = 9, .initial = 4, .batch = 3, .finalists = 2, .repeats = 2};

Outcome bowl(const Task& task) {
  if (task.trial < 0) return {.score = 100};
  return {.score = std::pow(std::log(task.theta[1] / 1e-3), 2) + 1e-3 * task.seed};
}

Search start(History history = {}, const SearchSettings& settings = kSettings) {
  return {settings, 42, testing::splines(3, 1000, -7.7), std::move(history)};
}

/// Answers at most `answers` evaluations, last of each round first.
History run(Search search, const Judge& judge = bowl, int answers = 1000) {
  for (auto round = search.ask(); !round.empty(); round = search.ask()) {
    for (const Evaluation& open : std::views::reverse(round)) {
      if (answers-- == 0) return search.history();
      search.tell(open.task, judge(open.task));
    }
  }
  return search.history();
}

/// The same with three lanes, each refilled as it comes free; the oldest task ends first.
History run_asynchronously(Search search, const Judge& judge = bowl, int answers = 1000) {
  for (auto round = search.ask(); !round.empty(); round = search.ask()) {
    for (std::deque open(round.begin(), round.end()); true; open.pop_front()) {
      if (const int spare = 3 - static_cast<int>(open.size()); spare > 0) {
        std::ranges::copy(search.ask_more(spare), std::back_inserter(open));
      }
      if (open.empty()) break;
      if (answers-- == 0) return search.history();
      search.tell(open.front().task, judge(open.front().task));
    }
  }
  return search.history();
}

template <typename Field>
auto column(const std::vector<Evaluation>& rows, Field field) {
  std::vector<std::decay_t<decltype(field(rows[0]))>> values(rows.size());
  std::ranges::transform(rows, values.begin(), field);
  return values;
}

std::vector<std::string> schedules(const std::vector<Evaluation>& rows) {
  return column(rows, [](const Evaluation& row) { return row.task.schedule; });
}

TEST(Search, GoesFromSobolPointsThroughRoundsToFreshSeeds) {
  const History history = run(start());
  EXPECT_THAT(column(history.trials, [](const Evaluation& row) { return row.round; }),
              ::testing::ElementsAre(0, 0, 0, 0, 1, 1, 1, 2, 2));
  EXPECT_THAT(schedules(history.baselines), ::testing::ElementsAre("linear", "cosine"));
  EXPECT_THAT(column(history.repeats, [](const Evaluation& row) { return row.task.seed; }),
              ::testing::ElementsAre(43, 43, 43, 43, 44, 44, 44, 44));
  EXPECT_TRUE(history.finished());
  EXPECT_EQ(history.count(State::done), start().planned());
  EXPECT_EQ(adaptive_rounds(kSettings), 2);
  EXPECT_NEAR(best(history)->standard_error, 0.5e-3, 1e-9);
}

TEST(Search, AnInterruptionAnywhereChangesNothingAndRepeatsNothing) {
  const History whole = run(start());
  for (int answers = 0; answers < whole.count(State::done); ++answers) {
    int calls = 0;
    const Judge counting = [&](const Task& task) { return ++calls, bowl(task); };
    const History cut = run(start(), counting, answers);
    EXPECT_FALSE(cut.finished());
    const History resumed = run(start(cut), counting);
    EXPECT_EQ(schedules(resumed.trials), schedules(whole.trials));
    EXPECT_EQ(schedules(resumed.repeats), schedules(whole.repeats));
    EXPECT_EQ(calls, whole.count(State::done));
  }
}

TEST(Search, MoreTrialsReopenItAndKeepWhatWasFound) {
  const History first = run(start());
  EXPECT_TRUE(start(first).ask().empty());
  SearchSettings longer = kSettings;
  longer.trials = 12;
  EXPECT_FALSE(best(start(first, longer).history()));
  const History second = run(start(first, longer));
  ASSERT_EQ(second.trials.size(), 12);
  EXPECT_EQ(second.trials[8].task.schedule, first.trials[8].task.schedule);
  EXPECT_TRUE(second.finished());
}

TEST(Search, ALuckyScoreDoesNotWin) {
  const History history = run(start(), [](const Task& task) {
    return task.trial == 0 ? Outcome{.score = task.seed == 42 ? -5.0 : 50.0} : bowl(task);
  });
  EXPECT_EQ(history.lowest()->task.trial, 0);
  EXPECT_NE(best(history)->task.trial, 0);
}

TEST(Search, WithoutRepeatsTheLowestScoreWins) {
  SearchSettings paper = kSettings;
  paper.repeats = 0;
  const History history = run(start({}, paper));
  EXPECT_TRUE(history.repeats.empty());
  EXPECT_EQ(best(history)->mean, history.lowest()->outcome.score);
}

TEST(Search, AFinalistThatFailsOnAFreshSeedLoses) {
  const int favourite = best(run(start()))->task.trial;
  const History history = run(start(), [&](const Task& task) {
    return task.trial == favourite && task.seed == 44 ? Outcome{.failure = "no"} : bowl(task);
  });
  EXPECT_NE(best(history)->task.trial, favourite);
}

TEST(Search, FailuresAreRecordedAndItGoesOn) {
  const History history = run(start(), [](const Task& task) {
    if (task.trial == 1) return Outcome{.score = INFINITY};
    return task.trial < 0 ? Outcome{.failure = "no baselines"} : bowl(task);
  });
  EXPECT_EQ(history.trials[1].state, State::failed);
  EXPECT_EQ(history.trials[1].outcome.failure, "the score is inf");
  EXPECT_EQ(standings(history).size(), 2);
}

TEST(Search, NamesNoBestIfEveryRepeatFailsAndTriesThemAgainLater) {
  const Judge one_seed_only = [](const Task& task) {
    return task.seed == 42 ? bowl(task) : Outcome{.failure = "bad seed"};
  };
  Search search = start(run(start(), one_seed_only, 11));
  for (const Evaluation& repeat : search.ask())
    search.tell(repeat.task, one_seed_only(repeat.task));
  EXPECT_THAT([&] { search.ask(); },
              ::testing::ThrowsMessage<Error>(::testing::HasSubstr("bad seed")));
  EXPECT_FALSE(best(search.history()));
  EXPECT_EQ(best(run(start(search.history())))->seeds, 2);
}

TEST(Search, FailedBaselinesAreTriedAgainWhenItIsExtended) {
  const History first = run(start(), [](const Task& task) {
    return task.trial < 0 ? Outcome{.failure = "theta is null"} : bowl(task);
  });
  EXPECT_TRUE(start(first).ask().empty());
  SearchSettings longer = kSettings;
  ++longer.trials;
  EXPECT_EQ(standings(run(start(first, longer))).size(), 4);
}

TEST(Search, StopsWithTheReasonIfAllFailAndTriesThemAgainLater) {
  const Judge broken = [](const Task& task) {
    return task.trial < 0 ? bowl(task) : Outcome{.failure = "no disk"};
  };
  EXPECT_THAT([&] { run(start(), broken); },
              ::testing::ThrowsMessage<Error>(::testing::HasSubstr("no disk")));
  EXPECT_EQ(run(start(run(start(), broken, 5))).count(State::failed), 0);
}

TEST(AsynchronousSearch, SpreadsPointsUntilItHasScoresAndThenAllowsForThoseRunning) {
  Search search = start();
  const std::vector<Evaluation> first = search.ask();
  const Space space = testing::splines(3, 1000, -7.7);
  const Theta fifth = search.ask_more(1).at(0).task.theta;
  EXPECT_EQ(fifth, sobol_candidates(space, 4, 1, 42).at(0));

  std::vector<Observation> ended;
  for (const int trial : {0, 2}) {
    const Task& task = first[trial].task;
    ended.push_back({task.theta, search.tell(task, bowl(task)).outcome.score});
  }
  const std::vector<Theta> running = {first[1].task.theta, first[3].task.theta, fifth};
  EXPECT_EQ(column(search.ask_more(2), [](const Evaluation& row) { return row.task.theta; }),
            propose(space, ended, running, 2, 42, 2));
  EXPECT_THROW(search.tell(first[0].task, {.score = 1}), Error);
}

TEST(AsynchronousSearch, RepeatsTheBaselinesBesideTheLastTrials) {
  const History history = run_asynchronously(start(), bowl, 10);
  EXPECT_EQ(history.trials.back().state, State::pending);
  EXPECT_TRUE(history.finalists.empty());
  EXPECT_THAT(schedules(history.repeats),
              ::testing::ElementsAre("linear", "cosine", "linear", "cosine"));
  EXPECT_EQ(start(history).planned(), start().planned());
}

TEST(AsynchronousSearch, RepeatsFinalistsBesideTheLastTrialWhichMayStillWin) {
  for (const double last_score : {1e3, -1e3}) {
    Search search = start(run_asynchronously(start(), bowl, 10));
    const Task last = search.history().trials.back().task;
    for (auto open = search.ask(); !open.empty(); open = search.ask_more(1)) {
      for (const Evaluation& row : open) {
        if (row.task.trial != last.trial) search.tell(row.task, bowl(row.task));
      }
    }
    EXPECT_EQ(search.history().count(State::pending), 1);
    EXPECT_EQ(search.history().repeats.size(), 8);
    EXPECT_FALSE(search.history().finished());

    search.tell(last, {.score = last_score});
    EXPECT_EQ(search.history().finished(), last_score > 0);
    const std::vector<Evaluation> more = search.ask();
    EXPECT_EQ(more.size(), last_score < 0 ? 2 : 0);
    for (const Evaluation& row : more) search.tell(row.task, {.score = last_score});
    EXPECT_EQ(best(search.history())->task.trial == last.trial, last_score < 0);
  }
}

TEST(AsynchronousSearch, ResumesInEitherModeAndRepeatsNothing) {
  for (int answers = 0; answers < start().planned(); ++answers) {
    for (const auto resume : {run, run_asynchronously}) {
      int calls = 0;
      const Judge counting = [&](const Task& task) { return ++calls, bowl(task); };
      const History cut = run_asynchronously(start(), counting, answers);
      EXPECT_FALSE(cut.finished());
      const History resumed = resume(start(cut), counting, 1000);
      const std::vector<std::string> tried = schedules(resumed.trials);
      EXPECT_EQ(std::set(tried.begin(), tried.end()).size(), 9);
      EXPECT_EQ(standings(resumed).size(), 4);
      EXPECT_EQ(calls, start().planned());
    }
  }
}

TEST(AsynchronousSearch, ABrokenTrainerDoesNotUseUpTheTrials) {
  const Judge broken = [](const Task&) { return Outcome{.failure = "no disk"}; };
  EXPECT_THAT([&] { run_asynchronously(start(), broken); },
              ::testing::ThrowsMessage<Error>(::testing::HasSubstr("all 4 trials failed")));
}

}  // namespace
}  // namespace shape::search
