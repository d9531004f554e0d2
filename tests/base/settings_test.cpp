#include "base/settings.hpp"

#include "base/files.hpp"
#include "support/refusal.hpp"
#include "support/scratch_folder.hpp"

namespace shape {
namespace {

using ::testing::ElementsAre;
using testing::is_refused_with;

Settings with(std::vector<std::string> assignments) {
  return resolve({}, {.assignments = std::move(assignments)});
}

auto setting(const std::string& assignment) {
  return [=] { with({assignment}); };
}

TEST(Settings, LaterFilesWinAndAssignmentsWinOverAll) {
  const testing::ScratchFolder folder;
  publish_bytes(folder / "a.toml", "seed = 1\n[search]\ntrials = 11\nbatch = 3\n");
  publish_bytes(folder / "b.toml", "seed = 2\nsearch.trials = 12\n");
  const Settings s = resolve({}, {{folder / "a.toml", folder / "b.toml"}, {"seed=3"}});
  EXPECT_EQ(s.seed, 3);
  EXPECT_EQ(s.search.trials, 12);
  EXPECT_EQ(s.search.batch, 3);
}

TEST(Settings, FilesAsPeopleSaveThemReadLikeCleanOnes) {
  const Settings clean = from_toml("[target]\nlearning_rate = 1.0\nsteps = 200000\n", "");
  const Settings saved = from_toml("\xEF\xBB\xBF[target]\r\nlearning_rate = 1\r\nsteps = 2e5", "");
  EXPECT_EQ(to_toml(saved), to_toml(clean));
  EXPECT_EQ(saved.target.training.steps, 200'000);
}

TEST(Settings, AssignmentsTakeTomlOrBareStrings) {
  EXPECT_EQ(with({"device=cpu"}).device.choice, DeviceChoice::cpu);
  EXPECT_EQ(with({"device = \"cuda\""}).device.choice, DeviceChoice::cuda);
  EXPECT_EQ(with({"data.path=2024"}).data.path, std::filesystem::absolute("2024"));
  EXPECT_EQ(with({"data.path=/a b/c=d#e"}).data.path, "/a b/c=d#e");
  EXPECT_THAT(with({"target.schedules=spline:1e-4,0.02"}).target_schedules,
              ElementsAre("spline:1e-4,0.02"));
  EXPECT_THAT(with({R"(search.command=["a b", "c"])"}).search.command, ElementsAre("a b", "c"));
}

TEST(Settings, SurviveBeingStored) {
  const Settings s =
      with({"data.path=/tmp/ça \"va\"\\\n", "target.learning_rate=0.1234567890123456",
            "seed=4294967295", "proxy.attention_levels=[]", "precision=fp16"});
  const Settings back = from_toml(to_toml(s), "");
  EXPECT_EQ(back.data.path, s.data.path);
  EXPECT_EQ(back.target.training.learning_rate, 0.1234567890123456);
  EXPECT_EQ(back.seed, UINT32_MAX);
  EXPECT_EQ(to_toml(back), to_toml(s));
}

TEST(Settings, MisspellingsAreNamedWithTheNearestKey) {
  EXPECT_THAT([] { from_toml("\n[search]\ntrails = 5", "my.toml"); },
              is_refused_with("my.toml, line 3", "search.trails", "'search.trials'"));
  EXPECT_THAT(setting("trials=5"), is_refused_with("'search.trials'"));
}

TEST(Settings, BadValuesAreNamedWithWhatIsAllowed) {
  EXPECT_THAT(setting("device=gpu"), is_refused_with("device", "gpu", "auto, cpu, cuda"));
  EXPECT_THAT(setting("search.trials=0"), is_refused_with("search.trials is 0", "from 1"));
  EXPECT_THAT(setting("target.steps=2.5"), is_refused_with("target.steps", "whole"));
  EXPECT_THAT(setting("target.learning_rate=nan"), is_refused_with("target.learning_rate"));
  EXPECT_THAT(setting("data.flip=1"), is_refused_with("true or false"));
  EXPECT_THAT(setting("seed=true"), is_refused_with("seed"));
  EXPECT_THAT(setting("seed"), is_refused_with("KEY=VALUE"));
  EXPECT_THAT(setting("target.schedules=[linear,cosine]"), is_refused_with("quotes"));
  EXPECT_THAT([] { from_toml("seed = ", "my.toml"); }, is_refused_with("my.toml, line 1"));
  EXPECT_THAT([] { resolve({}, {.files = {"absent.toml"}}); }, is_refused_with("absent.toml"));
}

TEST(Settings, ImpossibleCombinationsAreRefused) {
  EXPECT_THAT(setting("search.theta_min=0.1"), is_refused_with("theta_min", "theta_max"));
  EXPECT_THAT(setting("target.channels=48"), is_refused_with("target.channels", "target.groups"));
  EXPECT_THAT(setting("target.multipliers=[1,2]"), is_refused_with("target.attention_levels"));
  EXPECT_THAT(setting("target.head_channels=48"), is_refused_with("target.head_channels"));
  EXPECT_THAT(setting("proxy.multipliers=[]"), is_refused_with("proxy.multipliers"));
}

TEST(Settings, OnlyChangesThatSpoilAResultAreIncompatible) {
  const auto compare = [](const std::string& assignment, Results results) {
    return [=] { require_compatible(with({}), with({assignment}), results, "here"); };
  };
  EXPECT_THAT(compare("proxy.steps=5", kProxySearch), is_refused_with("proxy.steps", "5", "30000"));
  EXPECT_THAT(compare("seed=5", kTarget), is_refused_with("seed", "5", "42"));
  EXPECT_NO_THROW(compare("proxy.steps=5", kTarget)());
  EXPECT_NO_THROW(compare("target.steps=400000", kTarget)());
  EXPECT_NO_THROW(compare("target.micro_batch=8", kTarget)());
  EXPECT_NO_THROW(compare("data.resolution=16", kCommandSearch)());
}

}  // namespace
}  // namespace shape
