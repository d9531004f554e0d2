// Each release leaves a run in tests/stored, which every later one must open whole and carry on.
#include "programs/programs.hpp"

namespace shape::testing {
namespace {

using Json = nlohmann::json;

class StoredRun : public Programs, public ::testing::WithParamInterface<const char*> {
 protected:
  /// Later releases may say more than the one that wrote `file` did, but nothing else.
  void expect_as_then(const std::string& command, const char* file) const {
    const Json now = Json::parse(succeed(command)).flatten();
    for (const Json then = Json::parse(read_file(folder / file)).flatten();
         const auto& [key, value] : then.items()) {
      if (value.is_number_float()) {
        EXPECT_NEAR(now.value(key, NAN), value, 1e-6 * std::abs(value.get<double>())) << key;
      } else {
        EXPECT_EQ(now.value(key, Json()), value) << key;
      }
    }
  }
};

TEST_P(StoredRun, OpensWholeAndGoesOn) {
  succeed(fmt::format("cmake -E tar xf '" SHAPE_SOURCE_DIR "/tests/stored/{}.tar.xz'", GetParam()));
  expect_as_then("shape status run --json", "status.json");
  if (exists(folder / "results.json")) expect_as_then("shape results run --json", "results.json");
  EXPECT_EQ(succeed("shape trials run --csv"), read_file(folder / "trials.csv"));
  succeed("shape jobs run && shape report run");

  const std::string output = succeed(launch(1, "--stage all --run run --config '" SHAPE_SOURCE_DIR
                                               "/tests/stored/tiny.toml' --set target.steps=6"));
  EXPECT_THAT(output, ::testing::HasSubstr("best: resuming from step 4"));
  succeed(launch(1, "--stage search --run run --set search.trials=4"));
  EXPECT_EQ(status("run")["search"]["done"], 4);
}

INSTANTIATE_TEST_SUITE_P(, StoredRun,
                         ::testing::Values("0.1.0", "0.2.0", "0.3.0", "0.4.0", "0.5.0"));

}  // namespace
}  // namespace shape::testing
