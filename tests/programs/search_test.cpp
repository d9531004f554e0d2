#include "programs/programs.hpp"

namespace shape::testing {
namespace {

using search::State;
using ::testing::HasSubstr;
using ::testing::Not;

class Search : public Programs {
 protected:
  search::History history(const std::string& name) const { return run(name).search()->history; }

  std::vector<std::pair<std::string, double>> trials(const std::string& name) const {
    std::vector<std::pair<std::string, double>> all;
    for (const auto& trial : history(name).trials) {
      all.emplace_back(trial.task.schedule, trial.outcome.score);
    }
    return all;
  }

  /// A search whose trainer is a shell script that has the trial's number in $trial.
  std::string by_script(int ranks, const std::string& script, const std::string& more = "") const {
    publish_bytes(folder / "my trainer.sh",
                  "trial=$(sed 's/.*\"trial\":\\([0-9a-z]*\\).*/\\1/' \"$2\")\n" + script);
    return launch(
        ranks,
        R"(--stage search --run run --set search.trials=7 --set search.initial=5 )"
        R"(--set search.repeats=1 --set 'search.command=["sh", "my trainer.sh", "$HOME;"]' )" +
            more);
  }
};

TEST_F(Search, IsTheSameOnOneTwoAndThreeRanksAndWithLanes) {
  succeed(smoke(1, "--stage search --run 1"));
  ASSERT_EQ(trials("1").size(), 6);
  for (const int ranks : {2, 3}) {
    succeed(smoke(ranks,
                  fmt::format("--stage search --run {} --set search.lanes={}", ranks, 4 - ranks)));
    EXPECT_EQ(trials(std::to_string(ranks)), trials("1"));
    EXPECT_EQ(status(std::to_string(ranks))["search"], status("1")["search"]);
  }
}

TEST_F(Search, AProxyThatPausesAtARungEndsAsOneThatDoesNot) {
  const std::string few =
      "--stage search --set search.initial=2 --set search.repeats=0 --set search.baselines=[] ";
  succeed(smoke(1, few + "--run whole --set search.trials=2"));
  const std::string log = succeed(smoke(
      2, few + "--run run --set search.trials=4 --set search.rungs=1 --set search.reduction=2"));
  EXPECT_THAT(log, HasSubstr("trial 0: resuming from step 10"));
  EXPECT_EQ(trials("run")[1], trials("whole")[1]);
  EXPECT_EQ(status("run")["search"]["pruned"], 1);
  EXPECT_THAT(succeed("shape trials run --csv"), HasSubstr(",steps,score_at_10,"));
  EXPECT_EQ(succeed("find run -name checkpoint.h5"), "");
}

TEST_F(Search, APrunedCommandKeepsItsFolderAndEndsWhenPatienceDoes) {
  const std::string script =
      "sed 's/.*\"steps\":\\([0-9]*\\).*/\\1/' \"$2\" >> \"${2%/*}/steps\"; echo ${trial#nul} | tr "
      "l 9";
  const std::string settings =
      "--set search.rungs=2 --set search.prune_command=true --set search.trials=40 "
      "--set search.batch=3 --set search.patience=3";
  succeed(by_script(1, script, settings));
  EXPECT_EQ(succeed("xargs < run/trials/0000/seed-42/steps"), "3333 10000 30000\n");
  EXPECT_EQ(status("run")["search"]["ended_by"], "patience");
  EXPECT_THAT(succeed("shape status run"), HasSubstr("finished, 6 of 40 trials done, 2 pruned"));
  succeed("shape schedule best --run run");
}

TEST_F(Search, AWarmStartOutlivesTheRunThatItCameFrom) {
  succeed(by_script(1, "echo ${trial#nul} | tr l 9") + " && mv run earlier");
  const search::Theta best = search::best(history("earlier"))->task.theta;
  expect_exit(2, by_script(1, "echo 1", "--set search.warm_start=absent"), "search.warm_start");
  expect_exit(1, by_script(1, "exit 1", "--set search.warm_start=earlier"), "all 5 trials");
  succeed("rm -r earlier && " + by_script(1, "echo 1", "--set search.warm_start=earlier"));
  EXPECT_THAT(history("run").trials[0].task.theta,
              ::testing::Pointwise(::testing::DoubleNear(1e-4), best));
}

TEST_F(Search, ACommandGetsItsFileOneGpuAndNoneOfMpi) {
  succeed("export CUDA_VISIBLE_DEVICES=5,7\n" +
          by_script(2, "echo \"argument $1\"; env; printf 'step 1\\r1.5 \\r\\n\\n'"));
  const auto first = history("run").trials.at(0);
  EXPECT_EQ(first.outcome.score, 1.5);
  const auto request =
      nlohmann::json::parse(read_file(run("run").task_folder(first.task) / "trial.json"));
  EXPECT_EQ(request["theta"], first.task.theta);
  EXPECT_EQ(request["betas"].size(), 1000);
  EXPECT_EQ(request["steps"], 30000);
  EXPECT_EQ(request["seed"], 42);
  EXPECT_THAT(read_file(request["folder"].get<std::string>() + "/stdout.log"),
              ::testing::AllOf(HasSubstr("argument $HOME;"), HasSubstr("CUDA_VISIBLE_DEVICES=5\n"),
                               Not(HasSubstr("OMPI_")), Not(HasSubstr("PMIX_"))));
  EXPECT_THAT(read_file(folder / "run/trials/0001/seed-42/stdout.log"),
              HasSubstr("CUDA_VISIBLE_DEVICES=7\n"));
}

TEST_F(Search, EachRankHasItsOwnMigSliceAndNcclDebugDefaultsToWarn) {
  const auto get_environments = [&](const std::string& variables) {
    return succeed("rm -rf run environments; env " + variables + " " +
                   by_script(2, "echo $CUDA_VISIBLE_DEVICES $NCCL_DEBUG >> environments; echo 1") +
                   " >/dev/null && sort -u environments");
  };
  EXPECT_EQ(get_environments("-u NCCL_DEBUG CUDA_VISIBLE_DEVICES=MIG-a,MIG-b"),
            "MIG-a WARN\nMIG-b WARN\n");
  EXPECT_EQ(get_environments("NCCL_DEBUG=INFO CUDA_VISIBLE_DEVICES=0"), "0 INFO\n");
}

TEST_F(Search, GoesOnPastTrialsThatCrashHangOrBabble) {
  succeed(
      by_script(2,
                "case $trial in 0) echo '\"oh\", no' >&2; exit 3;; 1) sleep 600;; 2) echo nan;; "
                "3) echo done;; null) exit 4;; *) echo 1;; esac",
                "--set search.timeout_seconds=2"));
  const auto all = history("run").trials;
  EXPECT_THAT(all[0].outcome.failure, HasSubstr("status 3"));
  EXPECT_THAT(all[1].outcome.failure, HasSubstr("search.timeout_seconds"));
  EXPECT_THAT(all[2].outcome.failure, HasSubstr("nan"));
  EXPECT_THAT(all[3].outcome.failure, HasSubstr("not a number"));
  EXPECT_EQ(status("run")["search"]["done"], 3);
  EXPECT_THAT(succeed("shape status run"), HasSubstr("NOT compared with linear"));
  const std::string csv = succeed("shape trials run --csv");
  EXPECT_THAT(csv, ::testing::StartsWith("trial,round,state,score,theta_1,"));
  EXPECT_THAT(csv, HasSubstr(R"(,"the command exited with status 3 after ""\""oh\"", no"";)"));
}

TEST_F(Search, SaysWhyIfAllFailAndCanThenBeMended) {
  expect_exit(1, by_script(2, "echo 'no module torch' >&2; exit 1"), "all 5 trials",
              "no module torch");
  succeed(by_script(1, "echo 1", "--set search.control_points=3"));
}

TEST_F(Search, ResumesAfterAStopOrAKillWithNoTrialLostOrDoubled) {
  const std::string script =
      "if [ $trial = 3 ] && mkdir stopped; then kill -USR1 $PPID; sleep 600; fi\n"
      "if [ $trial = 6 ] && mkdir killed; then kill -KILL $PPID; sleep 0.5; touch orphan; fi\n"
      "case $2 in *seed-42*) echo $trial >> finished;; esac; echo 1";
  EXPECT_EQ(shell(by_script(2, script)).status, 75);
  EXPECT_EQ(history("run").trials[3].state, State::pending);
  EXPECT_EQ(shell(by_script(1, script)).status, 137);
  EXPECT_EQ(status("run")["running"], nullptr);
  succeed(by_script(1, script));
  EXPECT_EQ(status("run")["search"]["done"], 7);
  EXPECT_EQ(history("run").count(State::failed), 0);
  succeed("sleep 0.5; test ! -e orphan");
  EXPECT_EQ(succeed("grep -c '^[34]$' finished"), "2\n");
}

TEST_F(Search, AsynchronouslyGoesOnWhileOneTrialTakesItsTime) {
  // In rounds, trial 0 would wait for trial 6 until it timed out.
  succeed(by_script(2,
                    "case $trial in 0) until [ -e last ]; do sleep 0.05; done;; 6) touch last;; "
                    "esac; echo 1",
                    "--set search.asynchronous=true --set search.timeout_seconds=60"));
  EXPECT_EQ(history("run").count(State::failed), 0);
  EXPECT_EQ(history("run").count(State::done), 7 + 2 + 5);
  EXPECT_TRUE(history("run").finished());
}

TEST_F(Search, AsynchronouslyTrainsProxiesInLanes) {
  succeed(smoke(2,
                "--stage search --run run --set search.asynchronous=true --set search.lanes=2 "
                "--set search.trials=9"));
  EXPECT_EQ(status("run")["search"]["done"], 9);
  EXPECT_TRUE(history("run").finished());
}

TEST_F(Search, AsynchronouslyResumesWithTheSameTrialsAndNoneDoubled) {
  const std::string script =
      "if [ $trial = 5 ] && mkdir stopped; then kill -USR1 $PPID; sleep 600; fi\n"
      "if [ $trial = 8 ] && mkdir killed; then cp \"$2\" killed; kill -KILL $PPID; sleep 9; fi\n"
      "case $2 in *seed-42*) echo $trial >> finished;; esac; echo 1";
  const std::string settings = "--set search.asynchronous=true --set search.trials=12";
  // The other rank must not run ahead as far as the trial that kills.
  EXPECT_EQ(shell(by_script(2, "[ $trial = 6 ] && sleep 600\n" + script, settings)).status, 75);
  const search::Evaluation stopped = history("run").trials.at(5);
  EXPECT_EQ(stopped.state, State::pending);
  EXPECT_EQ(shell(by_script(1, script, settings)).status, 137);
  EXPECT_EQ(history("run").trials.at(8).state, State::pending);

  succeed(by_script(3, script, settings));
  const auto all = history("run").trials;
  EXPECT_EQ(all.at(5).task.schedule, stopped.task.schedule);
  EXPECT_EQ(nlohmann::json::parse(read_file(folder / "killed/trial.json"))["schedule"],
            all.at(8).task.schedule);
  EXPECT_EQ(history("run").count(State::done), 12 + 2 + 5);
  EXPECT_EQ(succeed("grep -x '[5-9]\\|1[01]' finished | sort -n | xargs"), "5 6 7 8 9 10 11\n");
}

TEST_F(Search, CurvatureJoinsTheObjectiveAndTheReportShowsTheFront) {
  const std::string search =
      "--stage search --set data.resolution=8 --set search.trials=4 "
      "--set search.initial=4 --set search.repeats=0 --set search.baselines=[] ";
  succeed(smoke(1, search + "--run plain"));
  succeed(smoke(2, search + "--run both --set search.kappa_weight=0.5"));
  const std::vector<search::Evaluation> plain = history("plain").trials;
  const std::vector<search::Evaluation> both = history("both").trials;
  succeed("shape report both");
  const std::string front = read_file(folder / "both/report/pareto.csv");
  for (size_t i = 0; i < both.size(); ++i) {
    const Scores& own = both[i].outcome.scores;
    EXPECT_GT(own.kappa, 1);
    EXPECT_DOUBLE_EQ(plain[i].outcome.score,
                     (own.frechet / 144 + own.sparsity / 3) * std::pow(own.denoising, 2));
    EXPECT_DOUBLE_EQ(both[i].outcome.score, plain[i].outcome.score * std::sqrt(own.kappa));
    const bool is_beaten = std::ranges::any_of(both, [&](const search::Evaluation& other) {
      return other.outcome.scores.kappa < own.kappa &&
             plain[other.task.trial].outcome.score < plain[i].outcome.score;
    });
    EXPECT_EQ(front.find(fmt::format("\n{},", i)) == front.npos, is_beaten) << front;
  }
  EXPECT_THAT(succeed("shape trials both"), HasSubstr("kappa"));
}

TEST_F(Search, ABestWithAdditionsOfItsOwnIsNotTakenForSuperseded) {
  const std::string settings =
      "--run run --set data.resolution=8 "
      "--set target.schedules=best+cutout --stage ";
  succeed(smoke(1, settings + "search") + " && " + smoke(1, settings + "target"));
  EXPECT_EQ(status("run")["targets"][0]["state"], "finished");
}

TEST_F(Search, AsynchronouslySaysWhyIfAllFail) {
  expect_exit(1,
              by_script(2, "echo 'no module torch' >&2; exit 1", "--set search.asynchronous=true"),
              "all 5 trials", "no module torch");
}

TEST_F(Search, ASecondJobIsRefusedWhileStatusStillAnswers) {
  expect_exit(
      0,
      by_script(1,
                "if [ $trial = 2 ] && [ ! -e seen ]; then shape status run > seen\n"
                "OMPI_MCA_pml=ob1 shape_mpi --stage search --run run 2>> seen; fi; echo 1") +
          "; cat seen >&2",
      "running (stage search", " of 7 trials done", "being written by another job");
}

}  // namespace
}  // namespace shape::testing
