#include "experiment/sharing.hpp"

#include <gmock/gmock.h>

#include "base/files.hpp"
#include "search/search.hpp"
#include "support/scratch_folder.hpp"
#include "support/splines.hpp"

namespace shape::experiment {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

class Sharing : public ::testing::Test {
 protected:
  Sharing() {
    now.settings.search = {.trials = 9, .initial = 3, .batch = 3, .finalists = 1, .repeats = 1};
    now.settings.validate_every = 10;
  }

  /// Finishes a run's search on a made-up score, and returns how many proxies that took.
  int finish_search(const store::Run& run, const store::Provenance& provenance) const {
    search::Search search(provenance.settings.search, 42, space, run.scored_history());
    int trained = 0;
    for (auto round = search.ask(); !round.empty(); round = search.ask()) {
      for (const search::Evaluation& asked : round) {
        const search::Task& task = asked.task;
        search.tell(task,
                    {.score = task.theta.empty() ? 9 : std::abs(std::log(task.theta[1]) + 6)});
        ++trained;
      }
    }
    store::write_search(run.search_file(), {provenance, search.history()});
    return trained;
  }

  static std::vector<std::string> trials_of(const store::Run& run) {
    std::vector<std::string> schedules;
    const search::History history = run.scored_history();
    schedules.reserve(history.trials.size());
    for (const search::Evaluation& trial : history.trials) schedules.push_back(trial.task.schedule);
    return schedules;
  }

  /// Leaves checkpoints of `linear` in the other run, with a curve that has these steps.
  void leave(const std::vector<int>& checkpoints, const std::vector<int>& validated) const {
    const store::TargetFolder folder = others[0].target("linear", 42);
    store::Checkpoint checkpoint;
    for (const int step : checkpoints) {
      checkpoint.header = {now, "linear", step, 42};
      store::write_checkpoint(folder.checkpoint_file(step), checkpoint);
    }
    store::Metrics metrics{checkpoint.header};
    for (const int step : validated) metrics.validations.push_back({step, 1});
    store::write_metrics(folder.metrics_file(), metrics);
  }

  /// The checkpoints that a new run takes for a target of so many steps.
  std::vector<int> adopted(int steps, uint32_t seed = 42) const {
    const testing::ScratchFolder fresh;
    const store::Subject subject{"linear", "linear", seed, steps, {}, fresh / "seed"};
    adopt_training(subject, now, others);
    return subject.folder().checkpoint_steps();
  }

  testing::ScratchFolder folder;
  std::vector<store::Run> others = {store::Run(folder / "other")};
  store::Provenance now{.data = "images"};
  search::Space space = testing::splines(3, 1000);
};

TEST_F(Sharing, ASearchIsItsOwnThoughTheOtherWasCutIntoOtherRounds) {
  store::Provenance shorter = now;
  shorter.settings.search.trials = 7;
  finish_search(others[0], shorter);
  finish_search(others[0], now);  // rounds of 3, 3, 1 and 2
  const store::Run alone(folder / "alone");
  const int all = finish_search(alone, now);
  ASSERT_NE(trials_of(others[0]), trials_of(alone));

  const store::Run sharing(folder / "sharing");
  adopt_search(sharing, now, space, others);
  EXPECT_LE(finish_search(sharing, now), all - 6 - 2);
  EXPECT_EQ(trials_of(sharing), trials_of(alone));

  const store::Run third(folder / "third");
  adopt_search(third, now, space, std::array{alone});
  EXPECT_EQ(finish_search(third, now), 0);
}

TEST_F(Sharing, APrunedSearchTakesEachRungsScore) {
  now.settings.search.rungs = 2;
  finish_search(others[0], now);
  const store::Run run(folder / "run");
  adopt_search(run, now, space, others);
  EXPECT_EQ(finish_search(run, now), 0);
  EXPECT_EQ(trials_of(run), trials_of(others[0]));
  EXPECT_EQ(run.scored_history().count(search::State::pruned), 5);
}

TEST_F(Sharing, ASearchTakesNothingFromOtherProxiesOrImages) {
  finish_search(others[0], now);
  const store::Run run(folder / "run");
  adopt_search(run, {now.settings, "other images"}, space, others);
  ++now.settings.proxy.training.steps;
  adopt_search(run, now, space, others);
  EXPECT_FALSE(run.search());
}

TEST_F(Sharing, TrainingIsTakenOnlyAsFarAsItLeavesWhatTrainingAloneWould) {
  leave({20, 40}, {10, 20, 30, 40});
  EXPECT_THAT(adopted(40), ElementsAre(20, 40));
  EXPECT_THAT(adopted(100), ElementsAre(40));
  EXPECT_THAT(adopted(60), ElementsAre(20));  // the checkpoint at 30 would be lost
  EXPECT_THAT(adopted(20), IsEmpty());
  EXPECT_THAT(adopted(40, 43), IsEmpty());

  leave({20, 45}, {10, 20, 30, 40, 45});
  EXPECT_THAT(adopted(100), ElementsAre(40));  // its curve would have no point at 45
}

TEST_F(Sharing, TrainingIsNotTakenUnderAnotherSpellingWhichWouldThenBeSetAside) {
  leave({10, 20}, {10, 20});
  ASSERT_FALSE(adopted(20).empty());
  const store::Subject subject{"other", "linear+data.flip=true", 42, 20, {}, folder / "seed"};
  adopt_training(subject, now, others);
  EXPECT_TRUE(subject.folder().checkpoint_steps().empty());
}

TEST_F(Sharing, TrainingIsNotTakenFromOtherSettingsImagesOrDamagedFiles) {
  leave({20, 40}, {10, 20, 30, 40});
  const store::Provenance same = now;
  now.data = "other images";
  EXPECT_THAT(adopted(40), IsEmpty());
  now = same;
  now.settings.diffusion.weight = "p2";
  EXPECT_THAT(adopted(40), IsEmpty());
  now = same;
  publish_bytes(others[0].target("linear", 42).checkpoint_file(40), "cut short");
  EXPECT_THAT(adopted(40), ElementsAre(20));
}

}  // namespace
}  // namespace shape::experiment
