#include <cmath>

#include "programs/programs.hpp"

namespace shape::testing {
namespace {

namespace fs = std::filesystem;

class Target : public Programs {
 protected:
  static std::string linear(int ranks, const std::string& arguments) {
    return smoke(ranks, "--stage target --set target.schedules=linear " + arguments);
  }

  /// The weights and their average at the last checkpoint.
  std::vector<float> weights(const std::string& name) const {
    const store::Checkpoint last = run(name).target("linear", 42).recover_checkpoint().value();
    std::vector<float> all;
    for (const NamedArrays* arrays : {&last.weights, &last.ema}) {
      for (const auto& [key, array] : *arrays)
        all.insert(all.end(), array.values.begin(), array.values.end());
    }
    return all;
  }
};

double distance(const std::vector<float>& a, const std::vector<float>& b) {
  double squares = 0;
  for (size_t i = 0; i < a.size(); ++i) squares += std::pow(a[i] - b.at(i), 2);
  return std::sqrt(squares);
}

TEST_F(Target, TrainsTheSameWeightsOnOneTwoAndThreeRanks) {
  succeed(linear(1, "--run start --set target.steps=1"));
  succeed(linear(1, "--run 1"));
  const double travelled = distance(weights("1"), weights("start"));
  for (const int ranks : {2, 3}) {
    succeed(linear(ranks, fmt::format("--run {} --set target.micro_batch=3", ranks)));
    EXPECT_LT(distance(weights(std::to_string(ranks)), weights("1")), 1e-4 * travelled);
  }
  // And across a change in their number.
  succeed(linear(3, "--run start"));
  EXPECT_LT(distance(weights("start"), weights("1")), 1e-4 * travelled);
}

TEST_F(Target, ResumesBitForBitAfterAStopAKillAndADamagedCheckpoint) {
  const std::string settings = " --set target.steps=150 --set checkpoint.every_steps=10";
  const auto interrupted = [&](const char* signal, int step) {
    return shell(
        fmt::format("{} & job=$!\nwhile kill -0 $job && [ ! -e '{}' ]; do sleep 0.01; done; kill "
                    "-{} $job; wait $job",
                    linear(1, "--run cut" + settings),
                    run("cut").target("linear", 42).checkpoint_file(step).string(), signal));
  };
  EXPECT_EQ(interrupted("KILL", 20).status, 137);
  const Result stopped = interrupted("USR2", 40);
  EXPECT_EQ(stopped.status, 75);
  EXPECT_THAT(stopped.output, ::testing::HasSubstr("stopped by SIGUSR2\n"));
  EXPECT_EQ(interrupted("USR1", 75).status, 75);
  EXPECT_EQ(status("cut")["targets"][0]["state"], "unfinished");
  const store::TargetFolder target = run("cut").target("linear", 42);
  fs::resize_file(target.checkpoint_file(target.header()->step), 5000);
  expect_exit(0, linear(1, "--run cut" + settings), "damaged");

  succeed(linear(1, "--run whole --set target.steps=150"));
  EXPECT_TRUE(weights("cut") == weights("whole"));
  succeed("cmp cut/target/linear/seed-42/samples.png whole/target/linear/seed-42/samples.png");
  EXPECT_EQ(status("cut")["targets"][0]["loss"], status("whole")["targets"][0]["loss"]);
}

TEST_F(Target, CarriesOnFromASearchThenDoesNothingThenExtends) {
  succeed(smoke(2, "--stage search"));
  succeed(launch(2, "--stage target"));
  const std::string listing = "find results -type f -exec stat -c '%n %i %y' {} + | sort";
  const std::string finished = succeed(listing);
  succeed(launch(1, "--stage search") + " && " + launch(1, "--stage target"));
  EXPECT_EQ(succeed(listing), finished);
  for (const auto& target : status("results/default")["targets"])
    EXPECT_EQ(target["state"], "finished");

  expect_exit(2, launch(1, "--stage all --set target.batch=4"), "target.batch", "4", "8");
  expect_exit(2, launch(1, "--stage all --set search.trials=5"), "search.trials", "5", "6");
  expect_exit(2, launch(1, "--stage target --set search.trials=9"), "no finished search");
  EXPECT_EQ(succeed(listing), finished);

  succeed(launch(2, "--stage target --set target.steps=30 --set target.schedules=linear"));
  const auto targets = status("results/default")["targets"];
  EXPECT_EQ(targets[0]["step"], 30);
  EXPECT_EQ(targets[1]["state"], "unfinished");
  EXPECT_EQ(targets[1]["denoising_error"], nullptr);
  const store::TargetFolder target = run("results/default").target("linear", 42);
  EXPECT_EQ(store::read_header(target.path() / "model-000000024.h5").step, 24);
  succeed(linear(2, "--run whole --set target.steps=30"));
  EXPECT_TRUE(weights("results/default") == weights("whole"));
}

TEST_F(Target, ANewBestSetsTheOldModelAside) {
  // Every trial scores better than the one before.
  publish_bytes(folder / "score.sh", R"(sed 's/.*"trial":\([0-9]*\).*/-0\1/' "$1")");
  const std::string all =
      smoke(1, R"(--stage all --run run --set target.schedules=best )"
               R"(--set search.repeats=0 --set 'search.command=["sh", "score.sh"]')");
  succeed(all);
  const auto old_best = status("run")["targets"][0]["schedule"];
  succeed(launch(1, "--stage search --run run --set search.trials=7"));
  EXPECT_EQ(status("run")["targets"][0]["state"], "superseded");
  succeed(launch(1, "--stage target --run run"));
  const auto now = status("run");
  EXPECT_EQ(now["targets"][0]["schedule"], now["search"]["best"]["schedule"]);
  EXPECT_EQ(now["targets"][1]["schedule"], old_best);
  EXPECT_TRUE(exists(folder / "run/target/best-superseded-1/seed-42/model.h5"));
  EXPECT_EQ(nlohmann::json::parse(succeed("shape schedule best --run run --json"))["schedule"],
            now["targets"][0]["schedule"]);
}

TEST_F(Target, DivergenceStopsTheJobAndKeepsAFiniteCheckpoint) {
  expect_exit(1,
              linear(2, "--run run --set target.learning_rate=1e12 --set checkpoint.every_steps=1"),
              "linear diverged");
  for (const float weight : weights("run")) ASSERT_TRUE(std::isfinite(weight));
  EXPECT_GE(status("run")["targets"][0]["skipped_steps"], 10);
}

}  // namespace
}  // namespace shape::testing
