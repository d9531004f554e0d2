#include <set>

#include "images/load.hpp"
#include "images/png.hpp"
#include "programs/programs.hpp"
#include "stats/summary.hpp"
#include "support/weights.hpp"

namespace shape::testing {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

class Measure : public Programs {
 protected:
  /// A run with one trained target.
  void train(const std::string& arguments = "") const {
    succeed(smoke(1, "--stage target --run run --set target.schedules=linear --set cache=cache " +
                         arguments));
  }
  static std::string stage(int ranks, const std::string& arguments) {
    return launch(ranks, "--run run --stage " + arguments);
  }
  fs::path target(const char* file) const { return folder / "run/target/linear/seed-42" / file; }
  images::ImageSet samples() const {
    return store::read_samples(target("samples.h5"), 0, store::count_samples(target("samples.h5")));
  }
  Json results() const { return Json::parse(succeed("shape results --json run")); }
  std::string listing() const {
    return succeed("find run -type f -exec stat -c '%n %i %y' {} + | sort");
  }

  /// Signals the command once a file that matches `pattern` is there.
  int interrupt(const std::string& command, const char* signal, const char* pattern) const {
    return shell(fmt::format("{} & job=$!\nwhile kill -0 $job && [ -z \"$(find run -name '{}')\" "
                             "]; do sleep 0.01; "
                             "done; kill -{} $job; wait $job",
                             command, pattern, signal))
        .status;
  }

  void save_as_files(const images::ImageSet& images, const std::string& name) const {
    for (int i = 0; i < images.count; ++i) {
      const auto pixels = images.image(i);
      publish_bytes(
          folder / name / fmt::format("{:04}.png", i),
          images::encode_png_grid(
              {1, images.height, images.width, images.channels, {pixels.begin(), pixels.end()}}));
    }
  }
};

TEST_F(Measure, SamplesAreDistinctAndTheSameOnAnyRanksAndThreadsAndAfterAnyInterruption) {
  train("--set sample.count=403 --set sample.steps=7");
  succeed(stage(1, "sample"));
  const images::ImageSet expected = samples();
  ASSERT_EQ(expected.count, 403);
  std::set<std::string> distinct;
  for (int i = 0; i < 403; ++i)
    distinct.emplace(expected.image(i).begin(), expected.image(i).end());
  EXPECT_EQ(distinct.size(), 403);

  const auto start_again = [&] { fs::remove_all(target("sampled")); };
  start_again();
  succeed(stage(3, "sample --set threads=2"));
  EXPECT_TRUE(samples() == expected);

  start_again();
  EXPECT_EQ(interrupt(stage(1, "sample --set threads=1"), "KILL", "part-000000016.h5"), 137);
  EXPECT_FALSE(exists(target("samples.h5")));
  EXPECT_EQ(interrupt(stage(1, "sample"), "USR1", "part-000000064.h5"), 75);
  EXPECT_GT(status("run")["targets"][0]["measured"]["samples"][0], 64);
  succeed("truncate -s 100 run/target/linear/seed-42/sampled/*/part-000000008.h5");
  expect_exit(0, stage(2, "sample"), "damaged");
  EXPECT_TRUE(samples() == expected);
  EXPECT_EQ(succeed("find run -name 'part-*'"), "");
}

TEST_F(Measure, OtherSettingsOrMoreTrainingNeverShowOldScoresAndLoseNothing) {
  train();
  expect_exit(2, stage(1, "evaluate"), "--stage sample");
  succeed(stage(1, "sample") + " && " + stage(1, "evaluate"));
  const Json first = results()["scores"];
  EXPECT_GT(first["linear"]["frechet_test"]["mean"], 0);

  succeed(stage(1, "sample --set sample.count=12"));
  EXPECT_TRUE(results()["scores"].empty());
  EXPECT_FALSE(exists(target("evaluation.h5")));
  succeed(stage(1, "evaluate"));
  EXPECT_EQ(store::read_evaluation(target("evaluation.h5")).scores[0].sample_count, 12);
  EXPECT_THAT(succeed(stage(1, "sample --set sample.count=24")), ::testing::HasSubstr("already"));
  EXPECT_EQ(results()["scores"], first);

  expect_exit(2, stage(1, "sample --set target.steps=30"), "--stage target");
  succeed(stage(1, "target --set target.steps=30"));
  EXPECT_TRUE(results()["scores"].empty());
  EXPECT_FALSE(exists(target("samples.h5")));
  succeed("ls run/target/linear/seed-42/sampled/000000024-*count24/samples.h5");
}

TEST_F(Measure, DamageIsNeverScoredAndDeletingTheFileRepairsIt) {
  train();
  succeed(stage(1, "sample") + " && " + stage(1, "evaluate"));
  const Json expected = results();
  succeed(
      "cd run/target/linear/seed-42 && rm sampled/*/evaluation.h5 && dd if=/dev/zero of=samples.h5 "
      "bs=1 seek=40000 count=100 conv=notrunc");
  expect_exit(2, stage(1, "evaluate"), "samples.h5 is damaged", "--stage sample");

  succeed(
      "truncate -s 1000 run/costs.h5 && cd run/target/linear/seed-42 && rm metrics.h5 "
      "sampled/*/samples.h5");
  succeed(stage(1, "target") + " && " + stage(1, "sample") + " && " + stage(1, "evaluate"));
  EXPECT_EQ(results()["scores"], expected["scores"]);
  EXPECT_EQ(results()["training"], expected["training"]);

  // Scores go with the samples that they were taken of.
  succeed("rm run/target/linear/seed-42/sampled/*/samples.h5 && " + stage(1, "sample"));
  EXPECT_TRUE(results()["scores"].empty());
}

TEST_F(Measure, MissingWeightsStopAJobBeforeItTouchesAnything) {
  const std::string settings = " --run run --set cache=cache ";
  expect_exit(2,
              smoke(2, "--stage all" + settings + R"(--set 'evaluate.scores=["kid", "dinov2"]')"),
              "shape fetch inception", "shape fetch dinov2");
  expect_exit(2, smoke(1, "--stage search" + settings + "--set search.objective=fid"),
              "shape fetch inception");
  publish_bytes(folder / "cache/dinov2-small.safetensors", "cut short");
  expect_exit(2, smoke(1, "--stage all" + settings + "--set evaluate.scores=dinov2"),
              "dinov2-small.safetensors");
  expect_exit(2, smoke(1, "--stage all" + settings + "--set evaluate.scores=FID"), "FID",
              "fid, sfid");
  EXPECT_FALSE(exists(folder / "run"));
}

TEST_F(Measure, OnlyThePublishedWeightsGiveFidAndRealFeaturesAreCachedByContent) {
  write_random_inception(folder / "cache/pt_inception-2015-12-05-6726825d.pth");
  save_as_files(images::load({.path = "builtin", .limit = 10}), "data/train");
  save_as_files(*images::load_test({.path = "builtin", .limit = 4}), "data/test");
  train(
      R"(--set data.path=data --set sample.count=4 --set 'evaluate.scores=["fid", "sfid", "kid", "precision", "recall"]')");
  succeed(stage(1, "sample"));
  expect_exit(0, stage(2, "evaluate"), "not the published");

  const Json scores = results()["scores"]["linear"];
  EXPECT_EQ(scores.size(), 10);
  EXPECT_FALSE(scores.contains("fid_train"));
  EXPECT_GT(scores["fid_other_weights_test"]["mean"], 0);
  EXPECT_NE(scores["fid_other_weights_test"], scores["sfid_other_weights_test"]);

  // The same pixels under another name.
  const std::string cached = "stat -c '%n %i' cache/features/*";
  const std::string before = succeed(cached);
  succeed("mv data moved && " +
          stage(1, "evaluate --set data.path=moved --set evaluate.images=moved/test"));
  EXPECT_EQ(succeed(cached), before);
  const Json test = results()["images"][0]["scores"].front();
  EXPECT_LT(test["fid_other_weights_test"]["mean"],
            1e-4 * test["fid_other_weights_train"]["mean"].get<double>());
  EXPECT_EQ(test["recall_other_weights_test"]["mean"], 1);
}

TEST_F(Measure, ImagesFromElsewhereScoreAsTheSameSamplesDoAndNeedNoModel) {
  train();
  succeed(stage(1, "sample") + " && " + stage(2, "evaluate"));
  const Json expected = results()["scores"]["linear"];
  save_as_files(samples(), "theirs");
  fs::remove_all(folder / "run");

  succeed(smoke(1, "--stage evaluate --run run --set evaluate.images=theirs"));
  EXPECT_EQ(results()["images"][0]["scores"].front(), expected);
  fs::remove(folder / "theirs/0000.png");
  succeed(stage(1, "evaluate"));
  EXPECT_EQ(results()["images"][0]["sample_count"], 23);

  save_as_files(images::load({.path = "builtin", .resolution = 16, .limit = 5}), "small");
  expect_exit(2, stage(1, "evaluate --set evaluate.images=small"), "evaluate.images", "16 × 16");
  expect_exit(2, stage(1, "evaluate --set evaluate.images=absent"), "evaluate.images", "absent");
}

TEST_F(Measure, ASmallerGridForDinov2IsMeasuredAgainUnderAnotherName) {
  write_tiny_dinov2(folder / "cache/dinov2-small.safetensors");
  train("--set data.limit=12 --set sample.count=4 --set evaluate.scores=dinov2");
  succeed(stage(1, "sample"));
  const auto score = [&](int grid) {
    succeed(stage(1, fmt::format("evaluate --set evaluate.dinov2_grid={}", grid)));
    return store::read_evaluation(target("evaluation.h5")).against_training(Score::dinov2);
  };
  const store::Measured coarse = score(2);
  EXPECT_EQ(coarse.name, "dinov2_grid2_other_weights");
  const store::Measured usual = score(16);
  EXPECT_EQ(usual.name, "dinov2_other_weights");
  EXPECT_NE(usual.value, coarse.value);
  EXPECT_EQ(score(2).value, coarse.value);
  succeed(stage(1, "sample --set evaluate.dinov2_grid=3"));
  EXPECT_THAT(succeed("shape results run"), ::testing::Not(::testing::HasSubstr("dinov2_grid2")));
  EXPECT_EQ(succeed("ls cache/features | wc -l"), "4\n");
}

TEST_F(Measure, ANetworksScoreCanBeTheObjective) {
  write_tiny_dinov2(folder / "cache/dinov2-small.safetensors");
  const std::string search =
      "--stage search --set cache=cache --set search.objective=dinov2 --set search.trials=3 --set "
      "search.repeats=0 "
      "--set search.samples=8 --set data.validation=8 --set search.baselines=[] --run ";
  succeed(smoke(2, search + "two") + " && " + smoke(1, search + "one"));
  for (int i = 0; i < 3; ++i) {
    const search::Outcome outcome = run("two").scored_history().trials[i].outcome;
    EXPECT_GT(outcome.score, 0);
    EXPECT_NE(outcome.score, outcome.scores.frechet);
    EXPECT_EQ(outcome.score, run("one").scored_history().trials[i].outcome.score);
  }
}

TEST_F(Measure, SpectraConvergeAgreeOverRanksResumeAndFollowTheListedSteps) {
  train("--set 'hessian.steps=[5, 20]' --set hessian.batches=4 --set checkpoint.every_steps=2");
  expect_exit(2, stage(1, "hessian --set hessian.steps=7"), "step 7", "[5, 12, 20, 22, 24]");
  expect_exit(0, stage(1, "hessian --set hessian.max_products=3"), "did not converge");
  EXPECT_EQ(results()["hessian"][0]["unconverged"], 8);
  succeed(stage(3, "hessian --set hessian.max_products=500"));
  const store::Curvature expected = store::read_curvature(target("hessian.h5"));
  EXPECT_EQ(expected.header.step, 5);
  EXPECT_EQ(results()["hessian"][1]["step"], 20);

  fs::remove_all(target("spectra"));
  EXPECT_EQ(interrupt(stage(1, "hessian"), "USR1", "*-top3-*"), 75);
  succeed(stage(1, "hessian"));
  const store::Curvature resumed = store::read_curvature(target("hessian.h5"));
  ASSERT_TRUE(resumed.is_whole());
  for (int batch = 0; batch < 4; ++batch) {
    const Spectrum& own = resumed.own[batch];
    EXPECT_EQ(own.eigenvalues, expected.own[batch].eigenvalues);
    EXPECT_EQ(own.bulk.trace, expected.own[batch].bulk.trace);
    EXPECT_NE(own.eigenvalues, resumed.common[batch].eigenvalues);
    EXPECT_NE(own.eigenvalues, resumed.own[(batch + 1) % 4].eigenvalues);
    for (int i = 0; i < 3; ++i) EXPECT_LT(own.residuals[i], 0.01 * std::abs(own.eigenvalues[i]));
  }
}

TEST_F(Measure, AllGoesThroughEveryStageWithSeveralSeedsThenDoesNothing) {
  succeed(smoke(
      2,
      R"(--stage all --run run --set target.seeds=2 --set hessian.steps=8 --set 'target.schedules=["best", "linear"]')"));
  const Json all = results();
  std::vector<double> scores;
  for (const char* seed : {"seed-42", "seed-43"}) {
    scores.push_back(store::read_evaluation(folder / "run/target/linear" / seed / "evaluation.h5")
                         .against_training(Score::frechet)
                         .value);
  }
  EXPECT_NE(scores[0], scores[1]);
  EXPECT_EQ(all["scores"]["linear"]["frechet_train"]["mean"], (scores[0] + scores[1]) / 2);
  EXPECT_EQ(all["scores"]["linear"]["frechet_train"]["deviation"],
            stats::summarise(scores).deviation);
  EXPECT_EQ(store::read_header(folder / "run/target/best/seed-42/hessian.h5").step, 8);
  EXPECT_LE(all["training"]["linear"]["steps_to_reach_linear"]["mean"], 24);
  EXPECT_EQ(store::read_metrics(target("metrics.h5")).validations.size(), 3);
  EXPECT_EQ(all["device_hours"].size(), 6);
  for (const Json& hours : all["device_hours"]) EXPECT_GT(hours, 0);

  // The candidates span the search's range.
  std::set<double> proxy_scores;
  const search::History history = run("run").scored_history();
  for (const auto& trial : history.trials) proxy_scores.insert(trial.outcome.score);
  const Json& candidates = all["transfer"]["candidates"];
  ASSERT_EQ(candidates.size(), 3);
  EXPECT_EQ(candidates[0]["proxy_score"], *proxy_scores.begin());
  EXPECT_EQ(candidates[2]["proxy_score"], *proxy_scores.rbegin());
  EXPECT_EQ(all["transfer"]["spearman"]["kappa"]["count"], 3);
  EXPECT_EQ(run("run").candidates().size(), 2);  // the first is `best`

  const std::string finished = listing();
  succeed(stage(1, "all"));
  EXPECT_EQ(listing(), finished);
  succeed(stage(1, "search --set search.trials=7"));
  EXPECT_EQ(results()["transfer"], nullptr);
}

TEST_F(Measure, ACandidateThatDivergesRanksLastAndDoesNotEndTransfer) {
  expect_exit(2, smoke(1, "--stage transfer --run run"), "--stage search");
  succeed(smoke(1, "--stage search --run run --set target.learning_rate=1e12"));
  expect_exit(0, stage(2, "transfer"), "diverged", "ranks last");
  EXPECT_EQ(results()["transfer"]["spearman"]["proxy_score"]["rho"], nullptr);
}

}  // namespace
}  // namespace shape::testing
