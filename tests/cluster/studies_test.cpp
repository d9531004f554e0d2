// slurm/study.sh, under the SLURM that scripts/local-slurm.sh starts.
#include "programs/programs.hpp"

namespace shape::testing {
namespace {

using SlurmStudy = Programs;

TEST_F(SlurmStudy, ItsArraysShareWorkAndOutlastARequeue) {
  publish_bytes(folder / "site.sh", "ranks=1 gpus_per_node=0 cpus_per_rank=1 memory_per_cpu=1500M");
  publish_bytes(folder / "my study.toml", R"toml(columns = ["scores", "gain"]
      target.schedules = ["linear", "best"]
      [[variant]]
      label = "$(touch run) & 'half'"
      times.target.steps = 0.5
      [[variant]]
      label = "whole")toml");
  const std::string options = " 'my study.toml' --set target.steps=400 ";
  const std::string submit =
      "SHAPE_BUILD='" SHAPE_BUILD_DIR "' SHAPE_SITE=site.sh '" SHAPE_SOURCE_DIR
      "/slurm/study.sh' --config '" SHAPE_SOURCE_DIR "/configs/smoke.toml' --set threads=1" +
      options;
  succeed(submit + "--dry-run; test ! -e results");
  succeed(submit);
  expect_exit(2, submit, "already has jobs in the queue");
  succeed(R"sh(
      until ls results/*/runs/*half/target/linear/*/metrics.h5; do squeue -h | grep -q . || exit; sleep 0.1; done
      scancel --batch --signal=USR1 $(squeue -h -t R -o '%i %j' | sed -n 's/ shape-fixed-1.*//p')
      while squeue -h | grep -q .; do sleep 0.2; done)sh");

  const std::string logs = succeed("cat results/*/logs/*.out");
  EXPECT_THAT(logs, ::testing::HasSubstr("Requeueing job"));
  EXPECT_THAT(logs, ::testing::HasSubstr("best: its first 200 steps are those of"));
  EXPECT_FALSE(exists(folder / "run"));
  succeed(smoke(1, "--run local/study --study" + options));
  EXPECT_EQ(read_file(folder / "results/my study/table.csv"),
            read_file(folder / "local/study/table.csv"));
}

}  // namespace
}  // namespace shape::testing
