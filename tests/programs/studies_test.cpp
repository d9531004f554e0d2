#include "programs/programs.hpp"

namespace shape::testing {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

class Studies : public Programs {
 protected:
  Studies() {
    write("small", R"(data = { resolution = 16, limit = 80 }
        search = { trials = 3, initial = 2, finalists = 1, baselines = ["linear"], samples = 8 }
        proxy.steps = 4
        sample = { steps = 2, count = 8 }
        hessian = { eigenvalues = 2, batches = 1, tolerance = 0.5, probes = 0 })");
  }

  void write(const std::string& name, const std::string& text) const {
    publish_bytes(folder / (name + ".toml"), text);
  }
  static std::string study(int ranks, const std::string& arguments) {
    return smoke(ranks, "--config small.toml --study " + arguments);
  }
  /// Each file's name, inode, size and time.
  std::string listing(const std::string& name) const {
    return succeed("find " + name + " -type f -printf '%p %i %s %T@\\n' | sort");
  }
};

TEST_F(Studies, SharedWorkIsNotRedoneAndEqualsWorkDoneAlone) {
  const std::string base = R"(columns = ["scores", "gain:linear", "kappa"]
      target.schedules = ["linear", "best"]
      [[variant]]
      label = "long"
  )";
  write("long", base);
  write("both", base + "[[variant]]\nlabel = 'short'\ntimes.target.steps = 0.333\n");
  write("short", "columns = ['denoising']\ntarget.schedules = ['linear', 'best']");
  succeed(study(1, "long.toml --run alone/long"));

  succeed(study(1, "short.toml --set target.steps=8"));
  const std::string before = listing("results/short");
  EXPECT_THAT(succeed(study(1, "both.toml")),
              AllOf(Not(HasSubstr("scoring")), HasSubstr("best: resuming from step 8"),
                    ContainsRegex("long +best +[0-9]")));
  EXPECT_EQ(listing("results/short"), before);
  EXPECT_EQ(results_without_costs("results/both/runs/long"),
            results_without_costs("alone/long/runs/long"));

  succeed(study(1, "long.toml"));
  EXPECT_EQ(read_file(folder / "results/long/table.csv"), succeed("shape study alone/long --csv"));
  for (const char* file :
       {"checkpoint-000000024.h5", "samples.h5", "evaluation.h5", "hessian.h5"}) {
    const auto in = [&](const char* name) { return run(name).target("best", 42).path() / file; };
    EXPECT_TRUE(equivalent(in("results/long/runs/long"), in("results/both/runs/long"))) << file;
  }
}

TEST_F(Studies, ShareWorkWithoutHardLinksAcrossDirectories) {
  write("twice", R"(columns = ["scores", "kappa"]
      target.schedules = ["linear"]
      [[variant]]
      label = "first"
      [[variant]]
      label = "second"
      search.trials = 4)");
  const std::string command = "SHAPE_INJECTED_FAULT=link LD_PRELOAD='" SHAPE_FILE_SYSTEM_FAULTS
                              "' " +
                              study(1, "twice.toml");
  EXPECT_THAT(succeed(command), HasSubstr("its first 24 steps are those of"));
  for (const char* file :
       {"checkpoint-000000024.h5", "samples.h5", "evaluation.h5", "hessian.h5"}) {
    const auto get_path = [&](const std::string& variant) {
      return run("results/twice/runs/" + variant).target("linear", 42).path() / file;
    };
    // A recomputed file would differ, because it stores the variant's own search.trials.
    EXPECT_TRUE(read_file(get_path("first")) == read_file(get_path("second"))) << file;
    EXPECT_EQ(hard_link_count(get_path("second")), 1) << file;
  }
  const std::string models = listing("results/twice/runs/*/target");
  succeed(command);
  EXPECT_EQ(listing("results/twice/runs/*/target"), models);
}

TEST_F(Studies, ATargetThatDivergesIsARowOfTheTable) {
  write("rates", R"(columns = ["stable", "scores"]
      target.schedules = ["linear"]
      [[variant]]
      label = "wild"
      target.learning_rate = 1e12
      target.steps = 200
      [[variant]]
      label = "tame")");
  EXPECT_THAT(succeed(study(1, "rates.toml --stage check; test ! -e results")),
              ContainsRegex("in all +0 +224 +2 "));
  succeed(study(2, "rates.toml --part 0"));
  EXPECT_THAT(succeed("shape study results/rates"), ContainsRegex("tame .* unfinished"));
  EXPECT_THAT(succeed(launch(1, "--study results/rates")),
              AllOf(HasSubstr("it has diverged"), ContainsRegex("wild +linear +no +- +diverged"),
                    ContainsRegex("tame +linear +yes +[0-9]")));
}

TEST_F(Studies, ABadLastVariantIsFoundBeforeAnyCompute) {
  write("bad", R"(columns = ["scores"]
      [[variant]]
      label = "good"
      [[variant]]
      label = "lost"
      data.path = "nowhere")");
  expect_exit(2, study(1, "bad.toml"), "variant 'lost'", "nowhere");
  EXPECT_FALSE(exists(folder / "results"));
}

}  // namespace
}  // namespace shape::testing
