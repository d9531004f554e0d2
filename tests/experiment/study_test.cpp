#include "experiment/study.hpp"

#include "base/files.hpp"
#include "experiment/folder.hpp"
#include "experiment/table.hpp"
#include "experiment/tasks.hpp"
#include "plan/inputs.hpp"
#include "support/refusal.hpp"
#include "support/scratch_folder.hpp"

namespace shape::experiment {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using testing::is_refused_with;

const fs::path kConfigs = SHAPE_SOURCE_DIR "/configs";
const Overrides kSmoke = {.files = {kConfigs / "smoke.toml"}};

class Studies : public ::testing::Test {
 protected:
  Study shipped(const std::string& name, const Overrides& overrides = {}) const {
    return read_study(kConfigs / "studies" / (name + ".toml"), folder / name, overrides);
  }
  Study written(const std::string& text, const Overrides& overrides = {}) const {
    publish_bytes(folder / "mine.toml", text);
    return read_study(folder / "mine.toml", folder / "mine", overrides);
  }
  static auto of_each(const auto& items, const auto& value_of) {
    std::vector<decltype(value_of(items[0]))> values(items.size());
    std::ranges::transform(items, values.begin(), value_of);
    return values;
  }
  static auto in_each(const Study& study, const auto& value_of) {
    return of_each(study.variants, [&](const Variant& one) { return value_of(one.settings); });
  }

  testing::ScratchFolder folder;
};

TEST_F(Studies, EveryFileIsSoundAndItsVariantsDifferAtBothSizes) {
  int files = 0;
  for (const fs::path& file : fs::directory_iterator(kConfigs / "studies")) {
    SCOPED_TRACE(file);
    ++files;
    const Study full = shipped(file.stem());
    const Study smoke = shipped(file.stem(), kSmoke);
    check_inputs(smoke);  // which would miss a download
    for (const Variant& one : full.variants)
      plan::check_settings(one.run, one.settings, one.stages);
    for (const Study& study : {full, smoke}) {
      const auto texts = in_each(study, [](const Settings& one) { return shape::to_toml(one); });
      EXPECT_EQ(std::set(texts.begin(), texts.end()).size(), texts.size());
    }
    EXPECT_EQ(to_toml(from_toml(to_toml(full), full.folder)), to_toml(full));
    EXPECT_EQ(table_of(full).back().back().text, "unfinished");
  }
  EXPECT_GE(files, 17);
  EXPECT_TRUE(fs::is_empty(folder.path()));
}

TEST_F(Studies, FactorsGiveThePapersValues) {
  EXPECT_THAT(in_each(shipped("proxy-length"), [](auto& s) { return s.proxy.training.steps; }),
              ElementsAre(10'000, 20'000, 30'000, 50'000));
  EXPECT_THAT(in_each(shipped("search-budget"), [](auto& s) { return s.search.trials - 10; }),
              ElementsAre(10, 20, 40, 80));
  EXPECT_THAT(in_each(shipped("target-length"), [](auto& s) { return s.target.training.steps; }),
              ElementsAre(30'000, 100'000, 300'000));
  EXPECT_EQ(shipped("learning-rate").variants[1].settings.target.training.learning_rate, 6e-4);
}

TEST_F(Studies, TheCommandLineComesBetweenTheBaseAndTheVariants) {
  publish_bytes(folder / "under.toml", "seed = 1\nproxy.steps = 1\ndiffusion.weight = 'p2'");
  const Settings settings = written(R"(columns = ["r2"]
      configs = ["under.toml"]
      presets = ["min-snr"]
      proxy.steps = 2
      target.steps = 3
      [[variant]]
      label = "a"
      sample.steps = 5
      [variant.times]
      target.steps = 2)",
                                    {.assignments = {"target.steps=10", "sample.steps=4"}})
                                .variants[0]
                                .settings;
  EXPECT_EQ(settings.seed, 1);
  EXPECT_EQ(settings.diffusion.weight, "min-snr:5");
  EXPECT_EQ(settings.proxy.training.steps, 2);
  EXPECT_EQ(settings.target.training.steps, 20);
  EXPECT_EQ(settings.sample.steps, 5);
}

TEST_F(Studies, OnlyTheStagesThatTheTableUsesAreRun) {
  const auto stages = [&](const char* name) {
    const plan::Stages s = shipped(name).variants[0].stages;
    return std::array{s.search, s.target, s.sample, s.evaluate, s.hessian, s.transfer};
  };
  EXPECT_THAT(stages("main"), ::testing::Each(true));
  EXPECT_THAT(stages("learning-rate"), ElementsAre(true, true, false, false, false, false));
  EXPECT_THAT(stages("beta-ablation"), ElementsAre(false, true, true, true, false, false));
  EXPECT_THAT(stages("proxy-length"), ElementsAre(true, true, true, true, false, true));
}

TEST_F(Studies, SharedWorkIsPlannedOnceAndInAnEarlierWave) {
  const std::vector<Task> lengths = tasks_of(shipped("target-length"));
  EXPECT_THAT(of_each(lengths, [](const Task& task) { return task.work.steps; }),
              ElementsAre(0, 30'000, 30'000, 0, 70'000, 70'000, 0, 200'000, 200'000));
  const std::vector<Wave> waves = waves_of(lengths);
  std::set<std::string> earlier;
  for (const Wave& wave : waves) {
    EXPECT_TRUE(std::ranges::includes(earlier, wave.after)) << wave.name;
    earlier.insert(wave.name);
  }
  EXPECT_THAT(waves.back().tasks, ElementsAre(8));
  EXPECT_THAT(waves.back().after, ::testing::IsSupersetOf({"search-2", "searched-2"}));

  // 2 baselines and 15 repeats each. Only whole rounds of 8 after the 10 Sobol points are shared.
  EXPECT_THAT(of_each(tasks_of(shipped("search-budget")), [](auto& t) { return t.work.proxies; }),
              ElementsAre(37, 0, 47 - 20, 0, 67 - 28, 0, 107 - 52, 0));
}

TEST_F(Studies, AFileFromWindowsReadsAsACleanOne) {
  EXPECT_EQ(
      to_toml(written("\xEF\xBB\xBF"
                      "columns = 'r2'\r\n[[ variant ]] # one\r\nlabel = 'a'\r\nseed = 3e2\r\n")),
      to_toml(written("columns = ['r2']\n[[variant]]\nlabel = 'a'\nseed = 300")));
}

TEST_F(Studies, MistakesAreNamed) {
  const auto reading = [&](const std::string& text) { return [=, this] { written(text); }; };
  const std::string start = "columns = ['scores']\n[[variant]]\nlabel = 'a'\n";
  EXPECT_THAT(reading("titel = 'x'"), is_refused_with("line 1", "the nearest is 'title'"));
  EXPECT_THAT(reading(""), is_refused_with("needs columns"));
  EXPECT_THAT(reading("columns = ['kapa']"), is_refused_with("the nearest is 'kappa'"));
  EXPECT_THAT(reading("columns = ['fid']"), is_refused_with("evaluate.scores"));
  EXPECT_THAT(reading("columns = ['gain:edm']"), is_refused_with("gain:edm", "target.schedules"));
  EXPECT_THAT(reading(start + "[[variant]]\nlabel = 'b'\ntarget.step = 1"),
              is_refused_with("mine.toml, line 6", "'variant.target.steps'"));
  EXPECT_THAT(reading(start + "[[variant]]"), is_refused_with("line 4", "needs a label"));
  EXPECT_THAT(reading(start + "[[variant]]\nlabel = 'A!'"), is_refused_with("'A!'", "'a'"));
  EXPECT_THAT(reading(start + "presets = ['ditt']"), is_refused_with("variant 'a'", "'dit'"));
  EXPECT_THAT(reading(start + "times.target.channels = 9"), is_refused_with("makes it 1152"));
  EXPECT_THAT(reading(start + "target.channels = 100"), is_refused_with("variant 'a'", "multiple"));
  std::string many = "columns = ['r2']\n";
  for (int i = 0; i <= 100; ++i) many += fmt::format("[[variant]]\nlabel = '{}'\n", i);
  EXPECT_THAT(reading(many), is_refused_with("limit of 100 variants"));
}

TEST_F(Studies, LabelsStayText) {
  const Study study = written(R"toml(columns = ["seed"]
      [[variant]]
      label = '=1+1, "$(x)"'
      [[variant]]
      label = "../../α & b")toml");
  EXPECT_EQ(study.variants[0].run.path(), folder / "mine/runs/1-1-x");
  EXPECT_EQ(study.variants[1].run.path(), folder / "mine/runs/α-b");
  EXPECT_THAT(page::to_csv(table_of(study)), HasSubstr(R"csv("'=1+1, ""$(x)""",best,42)csv"));
}

TEST_F(Studies, AFolderThatHoldsSomethingElseIsRefused) {
  const Study study = written("columns = ['r2']");
  publish_bytes(study.folder / "study.toml", "columns = ['r2']");
  EXPECT_THAT([&] { check_inputs(study); }, is_refused_with("was not written by SHAPE"));
  store::Run(study.folder).save_settings({});
  EXPECT_THAT([&] { check_inputs(study); }, is_refused_with("is a run"));
}

}  // namespace
}  // namespace shape::experiment
