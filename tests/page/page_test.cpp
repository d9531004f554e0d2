#include "page/page.hpp"

#include <gmock/gmock.h>

#include "base/files.hpp"
#include "page/made_run.hpp"
#include "page/surrogate.hpp"
#include "page/text.hpp"
#include "search/propose.hpp"
#include "stats/correlation.hpp"
#include "support/scratch_folder.hpp"
#include "support/splines.hpp"

namespace shape::page {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;
using testing::MadeRun;
using ::testing::Not;

class Page : public ::testing::Test {
 protected:
  std::string page_of(const std::vector<store::Run>& runs) const {
    return read_file(write_report(runs, folder / "out"));
  }
  fs::path extra(const std::string& name) const { return folder / "out/report" / name; }

  MadeRun scored_run(const std::string& name, double best, int samples = 500,
                     const char* data = "a") const {
    MadeRun made(folder / name);
    made.settings.sample.count = samples;
    made.data = data;
    made.theta[0] /= best;
    made.search({1}, {2}, {3});
    made.targets({best}, {20}, {30});
    return made;
  }

  testing::ScratchFolder folder;
};

TEST_F(Page, ShowsSpectraAndTransfer) {
  MadeRun made = scored_run("run", 15);
  made.settings.hessian.batches = 2;
  const store::TargetFolder target = made.run.target("linear", 42);
  store::write_curvature(target.hessian_file(2, made.settings.hessian),
                         {{{made.settings}, "linear", 2, 42},
                          {{0, 1, {9, -3}, {0, 0}, 1, 1}, {1, 1, {9, 3}, {0, 0}, 1, 0}},
                          {{0, 1, {4, 1}, {0, 0}, 1, 1}, {1, 1, {4, 1}, {0, 0}, 1, 1}}});
  store::write_transfer(made.run.transfer_file(),
                        {{made.settings}, "fid", {{0, "", 1, 15}, {1, "", 2, 30}, {2, "", 3}}});

  EXPECT_THAT(page_of({made.saved()}), HasSubstr("1 of the spectra at step 2 did NOT converge"));
  EXPECT_EQ(read_file(extra("spectrum-own-2.csv")), "rank,linear,linear deviation\n1,9,0\n2,3,0\n");
  EXPECT_THAT(read_file(extra("hessian-common-2.csv")), HasSubstr("\nkappa,4,0\n"));
  EXPECT_THAT(read_file(extra("transfer.csv")), HasSubstr("\n2,3,diverged"));
  EXPECT_THAT(read_file(extra("correlations.csv")), HasSubstr("\nproxy_score,1,"));
  for (const char* name : {"beta", "alpha-bar", "log-snr", "log-snr-derivative", "search",
                           "gradient-norm", "spectrum-common-2", "seeds-fid"}) {
    EXPECT_THAT(read_file(extra(name) += ".svg"), HasSubstr("#0072B2")) << name;
  }
}

TEST_F(Page, ShowsARunThatHasOnlyBegun) {
  MadeRun made(folder / "run");
  EXPECT_THAT(page_of({made.saved()}), HasSubstr("no verdict yet"));
  made.history.trials = {{{0, process::spline_spec(made.theta), made.theta}}};
  made.save_search();
  store::write_metrics(made.run.target("linear", 42).metrics_file(),
                       {{{}, "linear", 2, 42}, {{1, 1}, {1, NAN}}});
  const std::string page = page_of({made.run});
  EXPECT_THAT(page, HasSubstr("0 of 1 trials done"));
  EXPECT_THAT(page, HasSubstr("linear is at step 2 of 4"));
  EXPECT_THAT(page, HasSubstr("1 of the steps of linear"));
  EXPECT_TRUE(exists(extra("loss.svg")));
}

TEST_F(Page, TabulatesGains) {
  page_of({scored_run("run", 15).saved()});
  EXPECT_THAT(
      read_file(extra("results.csv")),
      ::testing::ContainsRegex("gain on linear,% gain on cosine\nbest,15,1,,,0.9[0-9]*,25,50\n"));
}

TEST_F(Page, DropsWhatIsStaleAndKeepsTheUsersFiles) {
  MadeRun made = scored_run("run", 15);
  const store::TargetFolder target = made.run.target("best", 42);
  publish_bytes(target.samples(4, made.settings).picture_file(), "picture");
  target.present(target.samples(4, made.settings));
  publish_bytes(extra("mine.tex"), "");
  EXPECT_THAT(page_of({made.saved()}), HasSubstr(base64("picture")));
  ASSERT_TRUE(exists(extra("results.csv")));

  made.settings.sample.count = 7;
  EXPECT_THAT(page_of({made.saved()}), Not(HasSubstr(base64("picture"))));
  EXPECT_FALSE(exists(extra("results.csv")));
  EXPECT_TRUE(exists(extra("mine.tex")));

  made.theta[0] = 2e-4;
  made.search({1}, {2}, {3});
  page_of({made.run});
  EXPECT_THAT(read_file(extra("loss.svg")), AllOf(HasSubstr(">linear<"), Not(HasSubstr(">best<"))));
}

TEST_F(Page, KeepsNamesAsText) {
  const std::string name = "=<x>\\bad";
  MadeRun made(folder / name);
  made.failure = name;
  made.settings.data.path = name;
  made.settings.target_schedules.push_back(name);
  made.search({1}, {2}, {NAN});
  made.targets({1}, {2}, {3});
  // Its name is the folder's, whatever its files say.
  fs::rename(made.run.path() / "target/cosine", made.run.path() / "target" / name);
  const store::TargetFolder target = made.run.target(name, 42);
  store::write_metrics(target.metrics_file(), {{{}, name, 2, 42}, {{1, 1}}});
  store::write_costs(made.run.costs_file(), {}, {{name, name, 1, 1}});

  EXPECT_THAT(page_of({made.saved(), made.run}),
              AllOf(HasSubstr("=&lt;x&gt;\\bad"), Not(HasSubstr("<x>"))));
  std::map<fs::path, std::string> by_kind;
  for (const fs::path& file : fs::directory_iterator(extra("")))
    by_kind[file.extension()] += read_file(file);
  EXPECT_THAT(by_kind[".svg"], AllOf(HasSubstr("=&lt;x&gt;"), Not(HasSubstr("<x>"))));
  EXPECT_THAT(by_kind[".tex"], AllOf(HasSubstr("\\textbackslash{}bad"), Not(HasSubstr("\\bad"))));
  EXPECT_THAT(by_kind[".csv"],
              AllOf(HasSubstr("'=<x>"), Not(::testing::ContainsRegex("[,\n]\"?="))));
}

TEST_F(Page, RanksOnlyRunsThatWereScoredAlike) {
  const store::Run few = scored_run("few", 1, 100).saved();
  const store::Run one = scored_run("one", 15).saved();
  const std::string page =
      page_of({few, one, scored_run("two", 12).saved(), scored_run("other", 2, 500, "b").saved()});
  EXPECT_THAT(page, HasSubstr("Across 2 of 4 runs, best in run 3 leads at full size: it scores "
                              "better than best in run 2 by 3, on one seed."));
  EXPECT_THAT(page, HasSubstr("Run 1 is NOT ranked with the rest: it has 100 samples, not 500."));
  EXPECT_THAT(page, HasSubstr("Run 4 is NOT ranked with the rest: it is on other data."));
  EXPECT_THAT(page, HasSubstr("on 2 different sets of images"));
  EXPECT_EQ(read_file(extra("differences.csv")),
            "setting,run 1,run 2,run 3,run 4\nsample.count,100,500,500,500\n");

  EXPECT_THAT(page_of({few, one}), HasSubstr("These runs cannot be ranked"));
  EXPECT_FALSE(exists(extra("compared-scores.svg")));
}

TEST(Surrogate, FindsABowlAndPredictsUnseenTrials) {
  const search::Space space = testing::splines(3, 100);
  std::vector<search::Evaluation> trials;
  for (const search::Theta& theta : search::sobol_candidates(space, 0, 60, 1))
    trials.push_back(
        {.task = {.theta = theta}, .outcome = {std::pow(std::log(theta[0] / 1e-4), 2)}});
  const Beliefs beliefs = believe(space, trials, {1e-4, 1e-3, 1e-2});

  std::vector<double> scores;
  std::vector<double> predictions;
  for (const auto [score, prediction] : beliefs.held_out) {
    scores.push_back(score);
    predictions.push_back(prediction);
  }
  EXPECT_EQ(scores.size(), 60);
  EXPECT_GT(stats::spearman(scores, predictions).rho, 0.9);
  Chart chart;
  beliefs.slices[0].draw_on(chart, {}, "");
  EXPECT_NEAR(std::log10(std::ranges::min(chart.series[1].points, {}, &Point::y).x), -4, 0.2);
}

}  // namespace
}  // namespace shape::page
