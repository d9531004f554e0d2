#include "page/verdict.hpp"

#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include "page/made_run.hpp"
#include "support/scratch_folder.hpp"

namespace shape::page {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;

class Verdicts : public ::testing::Test {
 protected:
  Verdicts() { made.search({10, 11}, {20, 21}, {30, 31}); }

  std::string headline() const { return verdict_on(Study(made.saved())).headline; }

  std::string finding(std::string_view topic) const {
    for (const auto& found : verdict_on(Study(made.saved())).findings) {
      if (found.topic == topic) return fmt::to_string(fmt::join(found.sentences, " "));
    }
    return "";
  }

  testing::ScratchFolder folder;
  testing::MadeRun made{folder / "run"};
};

TEST_F(Verdicts, AClearWinGivesItsSize) {
  made.targets({9, 11}, {39, 41}, {19, 21});
  EXPECT_EQ(headline(), "The searched schedule beats cosine and linear at full size.");
  EXPECT_THAT(finding("At full size"),
              HasSubstr("better than linear's 40 by 30 (75%), more than twice"));
  EXPECT_THAT(finding("How sure"), HasSubstr("2 seeds"));
}

TEST_F(Verdicts, ALeadUnderTwoStandardErrorsIsNoWin) {
  made.targets({9, 11}, {11.9, 13.9}, {11.8, 13.8});  // the bar is 2√2
  EXPECT_THAT(headline(), HasSubstr("but its lead over cosine is within the seeds' noise"));
}

TEST_F(Verdicts, OneSeedOnEitherSideIsNeverSure) {
  made.targets({1, 1.1}, {100, 101}, {100});
  EXPECT_THAT(headline(), HasSubstr("on one seed that may be luck"));
  EXPECT_THAT(finding("How sure"), StartsWith("Not at all"));
}

TEST_F(Verdicts, TargetsOutrankProxies) {
  EXPECT_EQ(headline(), "The searched schedule beats linear and cosine on the proxies.");
  made.targets({20}, {10}, {30});
  EXPECT_EQ(headline(),
            "Nothing beat the baselines at full size: linear scores better than the searched "
            "schedule, on one seed.");
  made.settings.evaluate.scores = {"kid"};
  EXPECT_THAT(headline(), StartsWith("Nothing beat the baselines at full size"));
}

TEST_F(Verdicts, ATieBeatsNothing) {
  made.search({5, 5}, {5, 5}, {6, 6});
  EXPECT_THAT(headline(),
              StartsWith("Nothing beat the baselines on the proxies: linear scores the same"));
}

TEST_F(Verdicts, TheFirstScoreDecidesAndTheOthersAreHeard) {
  made.targets({20}, {10}, {30});
  made.targets({0.6}, {0.5}, {0.4}, "recall");
  made.settings.evaluate.scores = {"recall", "fid"};
  EXPECT_THAT(headline(), StartsWith("The searched schedule scores better than linear and cosine"));
  EXPECT_THAT(finding("At full size"), HasSubstr("by 0.1 (20%)"));
  EXPECT_THAT(finding("At full size"),
              HasSubstr("In fid, the order against linear is the other way"));
}

TEST_F(Verdicts, NamesBaselinesThatHaveNoLikeScore) {
  made.search({10, 11}, {20, 21}, {NAN, NAN});
  EXPECT_THAT(headline(), HasSubstr("beats linear on the proxies. It is not compared with cosine"));
  EXPECT_THAT(finding("On the proxies"), HasSubstr("it diverged"));

  made.target("best", {1, 2});
  made.target("cosine", {8, 9});
  made.data = "other images";
  made.target("linear", {8, 9});
  EXPECT_THAT(headline(), HasSubstr("beats cosine at full size. It is not compared with linear"));
}

TEST_F(Verdicts, NeedsABaseline) {
  made.search({10}, {NAN}, {NAN});
  EXPECT_THAT(headline(), HasSubstr("no baseline has a score"));
}

TEST_F(Verdicts, IgnoresStaleTargets) {
  made.targets({20}, {10}, {30});
  const Settings then = made.settings;
  made.settings.sample.count = 7;
  EXPECT_THAT(headline(), HasSubstr("on the proxies"));
  made.settings = then;
  made.settings.target.training.steps = 8;
  EXPECT_THAT(headline(), HasSubstr("on the proxies"));
  made.settings = then;
  made.theta[0] = 2e-4;
  made.search({10, 11}, {20, 21}, {30, 31});
  EXPECT_THAT(headline(), HasSubstr("on the proxies"));
  made.settings.search.trials = 2;
  EXPECT_THAT(headline(),
              HasSubstr("no verdict yet: the search is unfinished, with 1 of 2 trials"));
}

TEST_F(Verdicts, MentionsATransferTrialThatDidBetter) {
  made.targets({20}, {10}, {30});
  store::write_transfer(made.run.transfer_file(), {{made.settings}, "fid", {{3, "", 1, 5}}});
  EXPECT_THAT(headline(), StartsWith("The searched schedule did not beat the baselines"));
  EXPECT_THAT(finding("At full size"), HasSubstr("Trial 3 scored better than all of these"));
}

TEST_F(Verdicts, RanksNamedSchedulesWithoutASearch) {
  remove(made.run.search_file());
  EXPECT_THAT(headline(), StartsWith("There is no verdict yet"));
  made.target("linear", {30});
  made.target("cosine", {20});
  EXPECT_THAT(headline(),
              HasSubstr("cosine leads: it scores better than linear by 10, on one seed"));
}

TEST_F(Verdicts, AddsUpTheJobs) {
  store::write_costs(made.run.costs_file(), {},
                     {{"search", "cpu", 1, 2}, {"target", "cpu", 1, 4}, {"search", "cpu", 1, 1}});
  EXPECT_EQ(finding("Cost"),
            "7 device-hours in all. The search took 3. Training the targets took 4.");
}

}  // namespace
}  // namespace shape::page
