// The fuzz targets on a fixed series of damaged seeds, which needs no clang.
#include <gtest/gtest.h>

#include "base/log.hpp"
#include "base/random.hpp"
#include "fuzz/targets.hpp"

namespace shape::fuzz {
namespace {

constexpr int kMutations = 2000;

void mutate(std::string& input, const std::string& donor, RandomStream& random) {
  const size_t at = random.bits() % (input.size() + 1);
  const size_t length = 1 + random.bits() % 8;
  switch (random.bits() % 5) {
    case 0:
      input.replace(at, 1, 1, static_cast<char>(random.bits()));
      return;
    case 1:
      input.replace(at, length, length, random.bits() % 2 == 0 ? '\0' : '\xff');
      return;
    case 2:
      input.replace(at, length, donor, random.bits() % donor.size(), length);
      return;
    case 3:
      input.insert(at, donor, random.bits() % donor.size(), length);
      return;
    default:
      input.erase(at, length);
  }
}

class Parser : public ::testing::TestWithParam<size_t> {
 protected:
  static void SetUpTestSuite() { log::set_threshold(log::Level::error); }

  const Target target = all_targets()[GetParam()];
  const std::vector<std::string> seeds = target.seeds();
};

INSTANTIATE_TEST_SUITE_P(Fuzz, Parser, ::testing::Range<size_t>(0, all_targets().size()),
                         [](const auto& test) { return all_targets()[test.param].name; });

TEST_P(Parser, AcceptsItsSeeds) {
  for (const std::string& seed : seeds) EXPECT_NO_THROW(target.read(seed));
}

TEST_P(Parser, ReadsOrRefusesMutations) {
  RandomStream random({.seed = 1});
  for (int i = 0; i < kMutations; ++i) {
    std::string input = seeds[i % seeds.size()];
    for (int changes = 1 + random.bits() % 3; changes > 0; --changes) {
      mutate(input, seeds[random.bits() % seeds.size()], random);
    }
    ASSERT_NO_THROW(target.accepts(input)) << ::testing::PrintToString(input);
  }
}

}  // namespace
}  // namespace shape::fuzz
