// Settings and schedules that random changes are unlikely to make, or once made and found a fault.
#include "base/settings.hpp"
#include "process/schedule.hpp"
#include "support/refusal.hpp"

namespace shape {
namespace {

using testing::is_refused_with;

std::string repeated(std::string_view text, int times) {
  std::string all;
  while (times-- > 0) all += text;
  return all;
}

Settings with(const std::string& assignment) { return resolve({}, {.assignments = {assignment}}); }

TEST(TextLimits, ASplineHasTenThousandControlPointsAtMost) {
  const std::string spec = "spline:0.01" + repeated(",0.01", 9999);
  EXPECT_EQ(process::make_ladder(spec, 10).size(), 10);
  EXPECT_THAT([&] { process::make_ladder(spec + ",0.01", 10); },
              is_refused_with("10000 control points"));
}

TEST(TextLimits, KeysCannotNestDeeperThanTheStack) {
  for (const char* part : {"a.", "0.", R"(",".)"}) {
    const std::string key = repeated(part, 200'000) + "a";
    for (const std::string& text : {key + "=1", "[" + key + "]", "seed={" + key + "=1}"}) {
      EXPECT_THAT([&] { from_toml(text, "my.toml"); }, is_refused_with("my.toml", "5000 dots"));
    }
    EXPECT_THAT([&] { with("seed={" + key + "=1}"); }, is_refused_with("--set", "5000 dots"));
  }
  const std::string deepest = repeated("a.", 5000) + "a=1";
  EXPECT_THAT([&] { from_toml(deepest, ""); }, is_refused_with("unknown setting"));
  EXPECT_THAT([&] { from_toml("seed=[{" + deepest + "}]", ""); }, is_refused_with("must be"));
  EXPECT_THROW(from_toml("seed=" + repeated("[", 100'000), ""), InputError);
}

TEST(TextLimits, TheDotsOfLongSplinesDoNotCount) {
  const std::string spec = "spline:0.01" + repeated(", 0.01", 9999);
  EXPECT_EQ(from_toml(to_toml(with("target.schedules=" + spec)), "").target_schedules[0], spec);
}

TEST(TextLimits, ALongKeyIsCutShortInItsRefusal) {
  const std::string shown = "'" + repeated("x", 100) + "'";
  EXPECT_THAT([] { from_toml(repeated("x", 900'000) + "=1", ""); }, is_refused_with(shown));
  EXPECT_THAT([] { from_toml("[" + repeated("x", 900'000) + "]", ""); }, is_refused_with(shown));
}

TEST(TextLimits, LettersOfAnyAlphabetAreNotTakenForSpace) {
  for (const std::string word : {"été", "фото", "あ", "ﬁ"}) {
    EXPECT_EQ(with("data.path=" + word).data.path, std::filesystem::absolute(word));
    EXPECT_EQ(from_toml("cache = \"\"\"\\\n " + word + "\"\"\"", "").cache, word);
    EXPECT_THAT([&] { from_toml(word + " = 1", ""); }, is_refused_with("not valid TOML"));
  }
}

TEST(TextLimits, MalformedTomlIsRefused) {
  for (const char* text : {"[.]", "[[=", "seed = [}", "seed = 1979-05-27T"}) {
    EXPECT_THAT([&] { from_toml(text, ""); }, is_refused_with("not valid TOML")) << text;
  }
}

}  // namespace
}  // namespace shape
