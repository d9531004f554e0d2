#include "programs/programs.hpp"

namespace shape::testing {
namespace {

using ::testing::HasSubstr;
using CommandLine = Programs;

TEST_F(CommandLine, BadInputExitsWithTwoAndCreatesNothing) {
  expect_exit(2, "shape_mpi --stage serch", "serch", "search");
  expect_exit(2, smoke(2, "--stage search --set search.trails=3"), "search.trials");
  expect_exit(2, smoke(2, "--stage search --set data.path=nowhere"), "nowhere");
  expect_exit(2, smoke(1, "--stage search --set data.path=cifar10 --set cache=."),
              "shape fetch cifar10");
  expect_exit(2, smoke(1, "--stage all --set target.schedules=edm+laplace"), "must come first");
  expect_exit(2, smoke(1, "--stage all --set target.schedules=cosin"), "target.schedules",
              "cosine");
  expect_exit(2, smoke(1, "--stage target"), "no finished search");
  expect_exit(2, smoke(1, "--stage search --set search.theta_max=1e-3"), "search.theta_max");
  expect_exit(2, smoke(1, "--stage search --set 'search.command=sh -c true'"), "search.command");
  expect_exit(2, "shape stat run", "'stat'", "'status'");
  expect_exit(2, "shape status results/default", "not a run");
  expect_exit(2, "shape schedule spline:0.2,0.1", "must not fall");
  expect_exit(2, "shape fetch cifar11", "cifar10");
  EXPECT_FALSE(exists(folder / "results"));
}

TEST_F(CommandLine, ARunFolderThatWouldDoHarmIsRefused) {
  publish_bytes(folder / "mine/settings.toml", "seed = 1  # my notes\n");
  expect_exit(2, smoke(1, "--stage search --run mine"), "not written by SHAPE");
  EXPECT_EQ(read_file(folder / "mine/settings.toml"), "seed = 1  # my notes\n");
  expect_exit(2, smoke(1, "--stage check --run mine/settings.toml/run"), "not a folder");
  expect_exit(2, smoke(1, "--stage all --set data.path=."), "inside data.path");
}

TEST_F(CommandLine, AGpuThatWasAskedForOrAllocatedMustWork) {
  expect_exit(2, "CUDA_VISIBLE_DEVICES= " + smoke(1, "--stage check --set device=cuda"),
              "device is cuda");
  expect_exit(2, "CUDA_VISIBLE_DEVICES=99 " + smoke(1, "--stage check --set device=auto"),
              "given a GPU");
  EXPECT_THAT(succeed("CUDA_VISIBLE_DEVICES= " + smoke(2, "--stage check --set device=auto")),
              ::testing::AllOf(HasSubstr("there is no GPU"), HasSubstr("gradient all-reduce: MPI"),
                               ::testing::ContainsRegex("can sum.* runs at [0-9.]+ GB/s")));
}

TEST_F(CommandLine, AnUnusableGpuIsReportedOnceForAllRanks) {
  const Result result =
      shell("CUDA_VISIBLE_DEVICES= " + smoke(3, "--stage check --set device=cuda"));
  EXPECT_EQ(result.status, 2);
  ASSERT_THAT(result.errors, HasSubstr("no GPU can be used"));
  EXPECT_EQ(result.errors.find("no GPU can be used"), result.errors.rfind("no GPU can be used"));
}

TEST_F(CommandLine, EveryModelNeedsAnExampleForEachRank) {
  const std::string arguments = "--stage all --set transfer.candidates=3 --set target.batch=";
  expect_exit(2, smoke(2, arguments + "8 --set target.schedules=linear+target.batch=1"),
              "target.batch is 1 for linear", "2 ranks");
  expect_exit(2, smoke(2, arguments + "1 --set target.schedules=linear+target.batch=8"),
              "target.batch is 1 for the transfer candidates", "2 ranks");
  EXPECT_FALSE(exists(folder / "results"));
}

TEST_F(CommandLine, CopiesThatSrunStartedWithoutMpiAreCaught) {
  expect_exit(2, "SLURM_STEP_NUM_TASKS=4 " + smoke(1, "--stage search"), "--mpi=pmix");
}

TEST_F(CommandLine, EveryStageRunsOnThisMachinesOwnDevice) {
  succeed(smoke(1, "--stage all --set device=auto --set precision=auto"));
  EXPECT_EQ(status("results/default")["targets"][2]["state"], "finished");
}

TEST_F(CommandLine, ThePapersSettingsRunWhenScaledDown) {
  succeed(launch(1, "--stage search --config '" SHAPE_SOURCE_DIR
                    "/configs/paper.toml' --config '" SHAPE_SOURCE_DIR "/configs/smoke.toml'"));
  const auto trial = run("results/default").search()->history.trials.at(0).outcome;
  EXPECT_EQ(trial.score, trial.scores.paper);
}

TEST_F(CommandLine, DescribesASchedule) {
  const auto json = nlohmann::json::parse(succeed("shape schedule linear --json"));
  for (const char* key : {"betas", "alphas_cumprod", "log_snr"}) EXPECT_EQ(json[key].size(), 1000);
  EXPECT_DOUBLE_EQ(json["alphas_cumprod"][0], 0.9999);
  EXPECT_NEAR(json["r2"], 0.98, 0.005);
  EXPECT_THAT(succeed("shape schedule spline:1e-5,1e-4"), HasSubstr("stops short of noise"));
}

TEST_F(CommandLine, StatusWatchesARunChange) {
  succeed(smoke(1, "--stage search --run run"));
  succeed(
      "shape status run --watch > seen & watcher=$!\nuntil grep -q 'not started' seen; do sleep "
      "0.1; done\n" +
      launch(1, "--stage target --run run --set target.schedules=linear") +
      "\ntimeout 60 sh -c 'until grep -q \"linear.* finished\" seen; do sleep 0.1; done'; "
      "found=$?; kill $watcher; exit $found");
}

TEST_F(CommandLine, APrintedSettingsFileReadsBackTheSame) {
  const std::string printed = succeed("shape settings --toml --set seed=7 | tee mine.toml");
  EXPECT_THAT(printed, HasSubstr("\nseed = 7\n"));
  EXPECT_EQ(succeed("shape settings --toml --config mine.toml"), printed);
}

TEST_F(CommandLine, TheLoginProgramLinksNoTorchCudaOrMpi) {
  EXPECT_THAT(
      succeed("ldd \"$(command -v shape)\" | awk '{print $1}'"),
      ::testing::AllOf(HasSubstr("libc.so"),
                       ::testing::Not(::testing::ContainsRegex("lib(torch|c10|cuda|mpi)"))));
}

TEST_F(CommandLine, TheManualListsTodaysSettings) {
  EXPECT_THAT(read_file(SHAPE_SOURCE_DIR "/docs/settings.md"),
              HasSubstr(succeed("shape settings")));
}

}  // namespace
}  // namespace shape::testing
