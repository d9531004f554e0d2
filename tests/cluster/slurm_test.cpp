// The scripts in slurm/, under the SLURM that scripts/local-slurm.sh starts.
#include <set>

#include "programs/programs.hpp"

namespace shape::testing {
namespace {

using ::testing::AllOf;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr const char* kSmoke =
    " --config '" SHAPE_SOURCE_DIR "/configs/smoke.toml' --set threads=1 ";
constexpr const char* kCheapHessian =
    "--set hessian.batches=1 --set hessian.eigenvalues=2 --set hessian.probes=0 "
    "--set hessian.tolerance=0.5 ";
/// A line for the site file. The fixture's default transports do not reach a second node.
constexpr const char* kTcpTransport = "export OMPI_MCA_btl=self,sm,tcp\n";
constexpr const char* kEndless =
    "--set target.schedules=linear --set target.steps=1e6 --set device=cpu ";

class Slurm : public Programs {
 protected:
  void SetUp() override { site(""); }
  void TearDown() override { shell("scancel --me; " + until_idle()); }

  void site(const std::string& lines) const { publish_bytes(folder / "site.sh", lines); }

  static std::string environment() {
    return "export SHAPE_BUILD='" SHAPE_BUILD_DIR "' SHAPE_SITE=$PWD/site.sh\n";
  }
  static std::string until_idle() { return "while [ -n \"$(squeue -h)\" ]; do sleep 0.5; done"; }
  static std::string until(const std::string& condition) {
    return fmt::format("until {}; do [ -n \"$(squeue -h)\" ] || exit; sleep 0.5; done\n",
                       condition);
  }

  /// Submits from a folder that is not the checkout, and leaves the id in $job.
  static std::string submit(const std::string& stage, const std::string& arguments,
                            const std::string& options = "") {
    return environment() + fmt::format(
                               "job=$(sbatch --parsable -n 2 -c 1 --mem-per-cpu=1000M -o job.log "
                               "{} '" SHAPE_SOURCE_DIR "/slurm/{}.sh' --run run {})\n",
                               options, stage, arguments);
  }
  static std::string trainer(const std::string& script) {
    return fmt::format(
        R"(--set search.trials=2 --set search.repeats=0 --set search.baselines=[] --set 'search.command=["sh", "-c", "{}"]')",
        script);
  }
  std::string log() const { return read_file(folder / "job.log"); }
  int requeues() const {
    return std::stoi(shell("cat job.log run/logs/*.out | grep -c ^Requeueing").output);
  }

  /// Puts a shell script named `name` first on PATH, for the commands that follow the returned
  /// line. The script finds the program that it replaces in $real.
  std::string mock_command(const std::string& name, const std::string& script) const {
    std::filesystem::create_directories(folder / "mocks");
    publish_bytes(folder / "mocks" / name,
                  fmt::format("#!/bin/sh\nreal={}{}\n", succeed("command -v " + name), script));
    return "chmod +x mocks/*; PATH=$PWD/mocks:$PATH\n";
  }

  /// Options for a search in which each of `rank_count` ranks runs one trial. The trial records its
  /// host, its rank's CUDA_VISIBLE_DEVICES and its own.
  std::string make_gpu_report_options(int rank_count) const {
    publish_bytes(folder / "report.sh", fmt::format(R"sh(
        visible=$(tr '\0' '\n' </proc/$PPID/environ | sed -n 's/^CUDA_VISIBLE_DEVICES=//p')
        echo "$(hostname) sees $visible uses $CUDA_VISIBLE_DEVICES" >>gpus.txt
        until [ "$(wc -l <gpus.txt)" -ge {} ]; do sleep 0.2; done
        echo 1)sh",
                                                    rank_count));
    return trainer("exec sh report.sh") +
           fmt::format(" --set search.trials={0} --set search.batch={0} --set search.initial={0}",
                       rank_count);
  }

  /// Expects that each rank saw all of the job's GPUs on its node, and used a different one.
  /// `rank_counts` has the number of ranks on node1 and, optionally, on node2.
  void expect_all_gpus_visible(const std::vector<int>& rank_counts) const {
    std::string expected;
    for (int node = 0; node < std::ssize(rank_counts); ++node) {
      const std::string visible = std::string("0,1,2,3").substr(0, 2 * rank_counts[node] - 1);
      for (int gpu = 0; gpu < rank_counts[node]; ++gpu) {
        expected += fmt::format("node{} sees {} uses {}\n", node + 1, visible, gpu);
      }
    }
    EXPECT_EQ(shell("sort gpus.txt").output, expected) << read_logs();
    EXPECT_EQ(status("run")["search"]["state"], "finished") << read_logs();
  }

  void expect_pipeline_completed() const {
    EXPECT_EQ(
        succeed("squeue -h --states=all -o '%T %Z %j' | grep -F \"$PWD shape-\" | cut -d ' ' -f 1"),
        "COMPLETED\nCOMPLETED\nCOMPLETED\nCOMPLETED\n")
        << read_logs();
  }

  std::string read_logs() const { return shell("cat job.log run/logs/*.out").output; }

  /// Submits a pipeline of four jobs (check, search, best, finish) whose trials run `script`.
  static std::string make_pipeline_command(const std::string& script) {
    return std::string(kPipeline) + "--set target.schedules=best --set transfer.candidates=0" +
           kSmoke + kCheapHessian + trainer(script) + "\n";
  }

  static constexpr const char* kOneCpuRank =
      "ranks=1 gpus_per_node=0 cpus_per_rank=1 memory_per_cpu=1500M";
  static constexpr const char* kPipeline = "'" SHAPE_SOURCE_DIR "/slurm/pipeline.sh' --run run ";
  static constexpr const char* kTraining = "[ -e run/target/linear/seed-42/metrics.h5 ]";
};

/// The parameter is the site file's `launcher`.
class SlurmLauncher : public Slurm, public ::testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override { site(get_site_lines()); }

  static std::string get_site_lines() { return "launcher=" + GetParam() + "\n" + kTcpTransport; }
};

INSTANTIATE_TEST_SUITE_P(Slurm, SlurmLauncher, ::testing::Values("srun", "mpirun"),
                         [](const auto& test) { return test.param; });

TEST_F(Slurm, APipelineFinishesByItselfThroughTimeLimits) {
  // SLURM's shortest limit is a minute. Each job stops 30 seconds before it.
  site("ranks=1 gpus_per_node=0 cpus_per_rank=1 memory_per_cpu=1500M time_limit=1\r\n");
  const std::string study =
      kSmoke + std::string(kCheapHessian) +
      std::string(
          R"(--set 'target.schedules=["best", "linear"]' --set transfer.candidates=0 --set proxy.steps=60 --set target.steps=200 )");
  const std::string pipeline =
      environment() +
      "'" SHAPE_SOURCE_DIR "/slurm/pipeline.sh' --run run --set cluster.stop_seconds=30" + study;
  EXPECT_THAT(succeed(pipeline + "--dry-run; test ! -e run"), HasSubstr("afterok:JOB2:JOB3:JOB4"));
  succeed(pipeline + "> jobs.txt");
  expect_exit(2, pipeline, "already has jobs in the queue");
  // Each job is paused in mid-work until its stop is due, so the machine's speed does not matter.
  succeed(R"sh(
      pause_job() {
        job=$(sed -n "s/ $1.*//p" jobs.txt)
        until eval "$2"; do [ -n "$(squeue -h -j $job)" ] || return; sleep 0.3; done
        scancel --signal=STOP $job
        stop_time=$(($(SLURM_TIME_FORMAT=%s squeue -h -j $job -o %e) - 30))
        while [ $(date +%s) -le $stop_time ]; do sleep 1; done
        scancel --signal=CONT $job
      }
      pause_job search 'grep -qs "shape-status: saved" run/logs/search-*.out' &
      pause_job target-linear '[ -e run/target/linear/seed-42/metrics.h5 ]' &
      pause_job target-best '[ -e run/target/best/seed-42/metrics.h5 ]' &
      wait
      )sh" +
          until_idle());

  EXPECT_GE(requeues(), 3) << read_logs();
  EXPECT_THAT(read_logs(), HasSubstr("stopped cause=time_limit saved=work"));
  std::set<std::string> requeued;
  for (const store::Cost& cost : run("run").costs()) {
    if (cost.restarts > 0) requeued.insert(cost.stage);
  }
  EXPECT_THAT(requeued, ::testing::IsSupersetOf({"search", "target"}));
  succeed(launch(1, "--stage all --run whole --set device=cpu" + study));
  EXPECT_EQ(status("run")["search"], status("whole")["search"]);
  EXPECT_EQ(results_without_costs("run"), results_without_costs("whole"));
}

TEST_P(SlurmLauncher, RequeuesOnSigusr1AndSigusr2ButNotOnScancel) {
  const auto wait_for_resume = [](int count) {
    return until(fmt::format("[ $(grep -c resuming job.log) = {} ]", count)) + "sleep 1\n";
  };
  succeed(submit("target", kSmoke + std::string(kEndless)) + until(kTraining) +
          "scancel --batch --signal=USR1 $job\n" + wait_for_resume(1) +
          "scancel --batch --signal=USR2 $job\n" + wait_for_resume(2) + "scancel $job\n" +
          until_idle());
  EXPECT_EQ(succeed("grep -o 'shape-status: stopped.*' job.log"),
            "shape-status: stopped cause=sigusr1 saved=work\n"
            "shape-status: stopped cause=sigusr1 saved=work\n"
            "shape-status: stopped cause=sigterm saved=work\n")
      << log();
  EXPECT_THAT(log(), HasSubstr("does not requeue"));
  EXPECT_EQ(requeues(), 2);
}

TEST_F(Slurm, FinishesPipelineAfterPreemptionWithGraceTime) {
  site(kOneCpuRank);
  succeed(environment() + make_pipeline_command("if mkdir started; then sleep 600; fi; echo 1") +
          until("[ -d started ]") + "sbatch -p urgent -n 8 -o /dev/null --wrap true\n" +
          until_idle());
  EXPECT_THAT(succeed("cat run/logs/search-*.out"),
              AllOf(HasSubstr("stopped cause=sigterm"), HasSubstr("The job was pre-empted")));
  expect_pipeline_completed();
}

TEST_F(Slurm, RequeuesAlthoughControllerRequestsFail) {
  // For each distinct request from inside the job, the first try fails.
  const std::string script = R"sh(
      if [ -n "$SLURM_JOB_ID" ] && mkdir "failed-$(echo "$@" | cksum)" 2>/dev/null; then exit 1; fi
      exec $real "$@")sh";
  succeed(mock_command("squeue", script) + mock_command("scontrol", script) +
          submit("search", trainer("if mkdir once; then kill -KILL $PPID; fi; echo 1"), "-n 1") +
          until_idle());
  EXPECT_THAT(log(),
              AllOf(HasSubstr("squeue failed; retrying"), HasSubstr("scontrol failed; retrying")));
  EXPECT_EQ(requeues(), 1);
  EXPECT_EQ(status("run")["search"]["state"], "finished") << log();
}

TEST_F(Slurm, RequeuesOnSignalBeforeRanksStart) {
  site("[ -d signalled ] || { mkdir signalled; kill -USR1 $$; }");
  succeed(submit("search", trainer("echo 1"), "-n 1") + until_idle());
  EXPECT_EQ(requeues(), 1) << log();
  EXPECT_EQ(status("run")["search"]["state"], "finished");
}

TEST_F(Slurm, DoesNotRequeueWithNoRequeueOption) {
  succeed(submit("search", trainer("exit 3"), "-n 1 --no-requeue") + until_idle());
  EXPECT_THAT(log(), EndsWith("shape-status: abandoned reason=requeue_disabled\n"));
}

TEST_F(Slurm, AKilledRankIsRequeuedAndTheSearchFinishes) {
  succeed(submit("search", trainer("if mkdir once; then kill -KILL $PPID; fi; sleep 1; echo 1")) +
          until_idle());
  EXPECT_EQ(requeues(), 1) << log();
  EXPECT_EQ(status("run")["search"]["state"], "finished");
}

TEST_F(Slurm, AJobThatFailsTheSameWayAgainStops) {
  succeed(submit("search", trainer("exit 3")) + until_idle());
  EXPECT_EQ(requeues(), 1);
  EXPECT_THAT(log(), EndsWith("shape-status: abandoned reason=repeated_failure\n"));
}

TEST_F(Slurm, TheSameFailureAfterSavedWorkIsRequeuedAgain) {
  const std::string die_every_other_time =
      "if mkdir even; then echo 1; else rmdir even; sleep 1; kill -KILL $PPID; fi";
  succeed(submit("search", trainer(die_every_other_time) + " --set search.trials=3", "-n 1") +
          until_idle());
  EXPECT_EQ(requeues(), 2) << log();
  EXPECT_EQ(status("run")["search"]["state"], "finished");
}

TEST_F(Slurm, ATrainerThatOnlyWritesLogsIsGivenUpAndStatusSaysSo) {
  site(kOneCpuRank);
  succeed(environment() +
          make_pipeline_command("date > ${0%/*}/train.log; kill -USR1 $PPID; sleep 600") +
          until_idle());
  EXPECT_EQ(requeues(), 4);
  EXPECT_THAT(succeed("shape status run"),
              ::testing::ContainsRegex("A job gave up; run/logs/search-[0-9]+.out"));

  // The last line of such a log in release 0.5.0.
  publish_bytes(folder / "run/logs/old-1.out", "The job gives up: it has failed again.\n");
  EXPECT_THAT(succeed("shape status run"), HasSubstr("A job gave up; run/logs/old-1.out"));
}

TEST_F(Slurm, AMistypedSiteFileIsRefused) {
  const std::string pipeline = environment() + "'" SHAPE_SOURCE_DIR "/slurm/pipeline.sh'" + kSmoke;
  site("partiton=gpu");
  expect_exit(2, pipeline, "site.sh sets partiton", "partition");
  site("ranks = 1\nranks=1");
  expect_exit(2, pipeline, "site.sh has a line");
  site("partition=absent");
  expect_exit(2, pipeline, "SLURM refused");
}

TEST_F(Slurm, AJobThatCanSaveNothingInItsTimeStops) {
  succeed(submit("search", trainer("sleep 600") + " --set cluster.stop_seconds=57", "--time=1") +
          until_idle());
  EXPECT_EQ(requeues(), 1);
  EXPECT_THAT(log(),
              AllOf(HasSubstr("needs a longer time limit"), EndsWith("reason=no_progress\n")));
}

TEST_F(Slurm, OfAnArrayOnOneRunTheSecondIsRefusedAndNotRequeued) {
  succeed(submit("search", trainer("until grep -q error: job.log; do sleep 0.1; done; echo 1"),
                 "--array=0-1") +
          until_idle());
  EXPECT_THAT(log(), AllOf(HasSubstr("another job"), HasSubstr("search is finished"),
                           Not(HasSubstr("Requeueing"))));
}

TEST_F(Slurm, EveryRankSeesAllFourGpusAndUsesItsOwn) {
  succeed(environment() + "sbatch -o job.log '" SHAPE_SOURCE_DIR "/slurm/search.sh' --run run " +
          make_gpu_report_options(4) + "\n" + until_idle());
  expect_all_gpus_visible({4});
  EXPECT_THAT(log(), Not(HasSubstr("Using mpirun")));
}

TEST_F(Slurm, EveryRankSeesItsNodesGpusWithEightTasks) {
  site(kTcpTransport);
  succeed(submit("search", make_gpu_report_options(8), "--ntasks=8 -p pair") + until_idle());
  expect_all_gpus_visible({4, 4});
}

TEST_P(SlurmLauncher, EveryRankSeesItsNodesGpusInPipelineOfSixRanks) {
  site(get_site_lines() + "ranks=6 partition=pair memory_per_cpu=1000M sbatch_options=(--hold)");
  // Only the search runs, because the other jobs need GPUs that compute.
  succeed(environment() + kPipeline + kSmoke + make_gpu_report_options(6) + R"sh( >jobs.txt
      search=$(sed -n 's/ search,.*//p' jobs.txt)
      scontrol update JobId=$search Dependency= && scontrol release $search
      scancel $(grep -o '^[0-9]*' jobs.txt | grep -vx $search)
      )sh" +
          until_idle());
  expect_all_gpus_visible({4, 2});
}

TEST_F(Slurm, RankThatIsBoundToOneGpuUsesIt) {
  succeed("srun --mpi=pmix -n 2 --gpus-per-task=1 shape_mpi --stage search --run run " +
          make_gpu_report_options(2));
  EXPECT_EQ(succeed("sort gpus.txt"), "node1 sees 0 uses 0\nnode1 sees 1 uses 1\n");
}

TEST_F(Slurm, StageScriptRunsWithoutGpus) {
  succeed(submit("search",
                 trainer("printenv SLURM_JOB_GPUS && exit 1; echo 1") + " --set device=cpu",
                 "-n 1 --gpus-per-task=0") +
          until_idle());
  EXPECT_EQ(status("run")["search"]["state"], "finished") << log();
}

TEST_F(Slurm, FallsBackToMpirunWhenPmixPluginCannotLoad) {
  const std::string hide_libpmix = mock_command("srun", R"sh(
      exec unshare --mount sh -c 'mount -t tmpfs none /usr/lib/*/pmix2 && exec "$@"' sh $real "$@")sh");
  succeed(hide_libpmix + submit("search", trainer("echo 1")) + until_idle());
  EXPECT_THAT(log(), HasSubstr("Using mpirun"));
  EXPECT_EQ(status("run")["search"]["state"], "finished") << log();
}

TEST_F(Slurm, PipelineIgnoresSbatchExportAndEnclosingJob) {
  site(kOneCpuRank);
  // The trial fails if it inherits the enclosing job's variable.
  succeed(environment() + "srun --mem=100M env SBATCH_EXPORT=NONE SLURM_OUTER=1 " +
          make_pipeline_command("printenv SLURM_OUTER && exit 1; echo 1") + until_idle());
  expect_pipeline_completed();
}

TEST_F(Slurm, StageScriptIgnoresSbatchExportAndEnclosingJob) {
  site("export SITE_SCORE=1");
  publish_bytes(
      folder / "submit.sh",
      "export SBATCH_EXPORT=PATH,SHAPE_BUILD,SHAPE_SITE\n" +
          submit("search",
                 trainer("if mkdir once; then kill -KILL $PPID; fi; sleep 1; echo $SITE_SCORE")));
  succeed(
      "sbatch --array=3 --mem=100M --ntasks-per-node=1 -o outer.log --wrap 'srun sh submit.sh'\n" +
      until_idle());
  EXPECT_EQ(requeues(), 1) << log();
  EXPECT_EQ(status("run")["search"]["state"], "finished") << log();
}

TEST_F(Slurm, PlainSrunIsCaught) {
  expect_exit(2, "srun --mpi=none -n 2 shape_mpi --stage check", "--mpi=pmix");
}

}  // namespace
}  // namespace shape::testing
