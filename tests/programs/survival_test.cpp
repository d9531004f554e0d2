// What a job does when one of its ranks, its time or its file system fails it.
#include <sched.h>

#include "programs/programs.hpp"

namespace shape::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

class Survival : public Programs {
 protected:
  static std::string endless_target(int ranks, const std::string& arguments = "") {
    return smoke(ranks,
                 "--stage target --run run --set target.schedules=linear --set target.steps=1e6 " +
                     arguments);
  }

  /// Runs `action` once `file` exists, with $job and a function that gives a rank's process.
  Result during(const std::string& command, const std::string& file,
                const std::string& action) const {
    return shell(fmt::format(R"sh({} & job=$!
        rank() {{ for p in $(cat /proc/$job/task/*/children); do
          grep -qzx OMPI_COMM_WORLD_RANK=$1 /proc/$p/environ && echo $p; done; }}
        while kill -0 $job && [ ! -e {} ]; do sleep 0.01; done
        {}; wait $job)sh",
                             command, file, action));
  }

  static constexpr const char* kMetrics = "run/target/linear/seed-42/metrics.h5";
};

TEST_F(Survival, AFrozenRankEndsTheJobAndIsNamed) {
  for (const int rank : {2, 0}) {
    const Result result =
        during("rm -rf run; " + endless_target(3, "--set cluster.silence_seconds=3"), kMetrics,
               fmt::format("kill -STOP $(rank {})", rank));
    EXPECT_EQ(result.status, 1);
    EXPECT_THAT(result.errors,
                ::testing::ContainsRegex(fmt::format("error: rank {} on [^ ]* died, froze", rank)));
    EXPECT_THAT(result.errors, Not(HasSubstr("error: rank 1")));
  }
}

TEST_F(Survival, ADeadRankEndsTheJobAndIsNamed) {
  const Result result = during(endless_target(2), kMetrics, "kill -KILL $(rank 1)");
  EXPECT_EQ(result.status, 137);
  EXPECT_THAT(result.errors, HasSubstr("rank 1"));
}

TEST_F(Survival, ARankThatThrowsEndsTheJobAndIsNamed) {
  // Rank 1 gets trial 1, whose folder cannot be made, while rank 0 has ten minutes to go.
  publish_bytes(folder / "run/trials/0001", "");
  expect_exit(
      1, launch(2, R"(--stage search --run run --set 'search.command=["sh", "-c", "sleep 600"]')"),
      "error: rank 1 on", "trials/0001");
}

TEST_F(Survival, WorkThatHangsEndsTheJobAndIsNamed) {
  // Opening a pipe blocks, as a dead file server does. The rank's other threads live on.
  succeed("mkdir -p run/trials/0001/seed-42 && mkfifo run/trials/0001/seed-42/checkpoint.h5");
  expect_exit(1, smoke(2, "--stage search --run run --set cluster.stall_seconds=3"),
              "error: rank 1 on", "hangs while working on the proxy of trial 1");
}

TEST_F(Survival, SlowTrialsAndSuspendedJobsAreNotTakenForHangs) {
  const std::string search = launch(
      2,
      R"(--stage search --run run --set search.trials=1 --set search.repeats=0 --set search.baselines=[] )"
      R"(--set cluster.stall_seconds=1 --set cluster.silence_seconds=2 )"
      R"(--set 'search.command=["sh", "-c", "touch began; sleep 6; echo 1"]')");
  const Result result =
      during(search, "began", "all=$(rank 0; rank 1); kill -STOP $all; sleep 3; kill -CONT $all");
  EXPECT_EQ(result.status, 0) << result.errors;
}

TEST_F(Survival, StopsBeforeTheJobsEndTimeWithoutASignal) {
  const Result result = shell("SLURM_JOB_END_TIME=$(($(date +%s) + 1000)) " +
                              endless_target(2, "--set cluster.stop_seconds=995"));
  EXPECT_EQ(result.status, 75);
  EXPECT_THAT(result.output, HasSubstr(" stopped by the time limit\n"));
  EXPECT_EQ(run("run").target("linear", 42).header().value().step,
            status("run")["targets"][0]["step"]);
}

TEST_F(Survival, ASignalToAnyOneRankStopsAllAndIsNamed) {
  const Result result = during(endless_target(2), kMetrics, "kill -TERM $(rank 1)");
  EXPECT_EQ(result.status, 75);
  EXPECT_THAT(result.output, HasSubstr(" stopped by SIGTERM\n"));
}

TEST_F(Survival, ProxiesResumeMidTrialOnOtherRanksWithTheSameScores) {
  const std::string search =
      "--stage search --set search.trials=2 --set search.baselines=[] --set search.repeats=0 --set "
      "proxy.steps=400 --run ";
  const std::string checkpoint = "cut/trials/0000/seed-42/checkpoint.h5";
  const auto step = [&] { return store::read_header(folder / checkpoint).step; };
  EXPECT_EQ(during(smoke(1, search + "cut --set checkpoint.every_seconds=0.1"), checkpoint,
                   "kill -KILL $job")
                .status,
            137);
  const int after_kill = step();
  const Result stopped =
      during(smoke(2, search + "cut"), "cut/trials/0001/seed-42/checkpoint.h5", "kill -USR1 $job");
  EXPECT_EQ(stopped.status, 75);
  EXPECT_THAT(stopped.output, HasSubstr(fmt::format("trial 0: resuming from step {}", after_kill)));
  EXPECT_GT(step(), after_kill);
  EXPECT_THAT(succeed(smoke(1, search + "cut --set search.lanes=2")),
              HasSubstr("trial 1: resuming"));

  succeed(smoke(2, search + "whole"));
  for (const int trial : {0, 1}) {
    EXPECT_EQ(run("cut").scored_history().trials[trial].outcome.score,
              run("whole").scored_history().trials[trial].outcome.score);
  }
  EXPECT_EQ(succeed("find cut/trials -type f"), "");
}

TEST_F(Survival, AProxysCheckpointOfOtherSettingsIsNotUsed) {
  const std::string search =
      "--stage search --run run --set search.trials=1 --set search.baselines=[] --set "
      "search.repeats=0 ";
  during(smoke(1, search + "--set proxy.steps=1e6 --set checkpoint.every_seconds=0.01"),
         "run/trials/0000/seed-42/checkpoint.h5", "kill -USR1 $job");
  EXPECT_THAT(succeed(smoke(1, search)), Not(HasSubstr("resuming")));
}

TEST_F(Survival, AStoppedTrainerMaySaveButItsLastLineIsNoScore) {
  publish_bytes(folder / "train.sh",
                "trap '[ -e saves ] && touch \"${1%/*}/mine\"; echo 7; exit 0' TERM\ntouch began; "
                "sleep 600 & wait");
  const auto stop = [&] {
    return during(
               "rm -f began; " +
                   launch(1,
                          R"(--stage search --run run --set 'search.command=["sh", "train.sh"]')"),
               "began", "kill -USR1 $job")
        .output;
  };
  EXPECT_THAT(stop(), HasSubstr("stopped by SIGUSR1, with no new work saved\n"));
  publish_bytes(folder / "saves", "");
  EXPECT_THAT(stop(), HasSubstr("stopped by SIGUSR1, with no trial finished\n"));
  EXPECT_EQ(status("run")["search"]["pending"], 10);
}

TEST_F(Survival, PartsSideBySideGiveWhatOneJobGives) {
  const auto part = [](const std::string& name) {
    return smoke(1, "--stage all --run parts --part " + name);
  };
  const auto together = [&](std::initializer_list<const char*> names) {
    std::string script;
    for (const char* name : names) script += part(name) + " & jobs=\"$jobs $!\"\n";
    succeed(script + "for job in $jobs; do wait $job || exit; done");
  };
  expect_exit(2, part("target/best/seed-42"), "no finished search");
  expect_exit(2, part("target/linear"), "target/linear/seed-42");
  together({"search", "target/linear/seed-42", "target/cosine/seed-42"});
  together({"target/best/seed-42", "transfer/1", "transfer/2", "transfer/3"});
  EXPECT_THAT(succeed(smoke(1, "--stage all --run parts")), Not(HasSubstr(": training")));

  succeed(smoke(1, "--stage all --run whole"));
  EXPECT_EQ(results_without_costs("parts"), results_without_costs("whole"));
  EXPECT_EQ(run("parts").candidates().size(), run("whole").candidates().size());
}

TEST_F(Survival, APartMayNotChangeTheSettingsUnderAnother) {
  const Result result =
      during(endless_target(1, "--part target/linear/seed-42"), kMetrics,
             launch(1, "--stage search --run run --part search --set sample.count=5") +
                 "; shape status run; kill -USR1 $job");
  EXPECT_THAT(result.errors, HasSubstr("with other settings"));
  EXPECT_THAT(result.output, HasSubstr("running (stage target of target/linear/seed-42"));
}

TEST_F(Survival, RecordsEachJobsOrigin) {
  succeed("SLURM_JOB_ID=77 SLURM_RESTART_COUNT=2 " + smoke(2, "--stage search --run run"));
  const auto job = nlohmann::json::parse(succeed("shape jobs run --json")).at(0);
  EXPECT_EQ(job["job"], "77");
  EXPECT_EQ(job["restarts"], 2);
  EXPECT_EQ(job["version"].get<std::string>() + '\n', succeed("shape --version"));
  EXPECT_THAT(succeed("uname -n"), ::testing::StartsWith(job["hosts"]));
  EXPECT_THAT(job["libraries"], ::testing::ContainsRegex("LibTorch 2.*HDF5 [0-9].*MPI"));
  const Result head = shell("git -C '" SHAPE_SOURCE_DIR "' cat-file -t " +
                            job["commit"].get<std::string>().substr(0, 12));
  EXPECT_EQ(head.output,
            exists(std::filesystem::path(SHAPE_SOURCE_DIR) / ".git") ? "commit\n" : "");
}

TEST_F(Survival, WorksWhereFilesCannotBeLocked) {
  const std::string preload = "export LD_PRELOAD='" SHAPE_NO_LOCKS "'; ";
  expect_exit(71, preload + "flock file true", "lock");
  succeed(preload + smoke(1, "--stage target --run run --set target.schedules=linear") +
          " && shape status run");
}

TEST_F(Survival, ThreadsFollowTheCoresThatARankHas) {
  cpu_set_t allowed{};
  sched_getaffinity(0, sizeof allowed, &allowed);
  const int cores = CPU_COUNT(&allowed);
  const auto threads_with = [&](const std::string& launcher) {
    const std::string output =
        shell(launcher + smoke(1, "--stage search --set threads=0 --set data.path=nowhere")).output;
    return std::stoi(output.substr(output.find(" with ") + 6));
  };
  EXPECT_EQ(threads_with(""), cores);
  EXPECT_EQ(threads_with("mpirun -n 1 --bind-to hwthread "), 1);
  EXPECT_EQ(threads_with("mpirun -n 2 --oversubscribe --bind-to none "), std::max(cores / 2, 1));
  EXPECT_EQ(threads_with("SLURM_CPUS_PER_TASK=1 "), 1);
}

TEST_F(Survival, CheckFindsWhatWouldFailHoursIn) {
  EXPECT_THAT(succeed(smoke(2, "--stage check")),
              AllOf(HasSubstr("rank 1 on"), HasSubstr("hessian  ")));
  expect_exit(2, "PMI_SIZE=4 " + smoke(1, "--stage check"), "another MPI's launcher");
  expect_exit(2,
              "SLURM_MEM_PER_NODE=2000 " + smoke(1,
                                                 "--stage check --set target.batch=65535 --set "
                                                 "target.micro_batch=65535 --set target.patch=1"),
              "the target stage needs about", "target.micro_batch");
  expect_exit(
      2,
      smoke(1,
            "--stage check --set target.seeds=100 --set sample.count=1e6 --set data.resolution=256 "
            "--set data.limit=10 --set target.patch=16 --set proxy.patch=16"),
      "on disk");
  for (const char* program :
       {"shape_mpi --stage check", "shape parts",
        "SHAPE_BUILD='" SHAPE_BUILD_DIR "' '" SHAPE_SOURCE_DIR "/slurm/pipeline.sh' --dry-run"}) {
    expect_exit(2, std::string(program) + " --set cache=empty", "shape fetch cifar10",
                "shape fetch inception", "shape fetch dinov2");
  }
  EXPECT_EQ(succeed("ls -A"), ".errors\n.output\n");
}

TEST_F(Survival, AHugeSettingsFileIsRefusedUnread) {
  expect_exit(2, "shape_mpi --stage check --config /dev/zero", "longer than the limit");
}

}  // namespace
}  // namespace shape::testing
