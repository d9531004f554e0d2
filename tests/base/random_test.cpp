#include "base/random.hpp"

#include <set>
#include <vector>

#include <gtest/gtest.h>

namespace shape {
namespace {

TEST(Random, NormalsHaveTheMomentsOfAGaussian) {
  constexpr int kCount = 200'000;
  double moments[5] = {};
  double neighbours = 0;
  for (int block = 0; block < kCount / 4; ++block) {
    const Four<float> z = RandomKey{1, Purpose::noise}.normals(block);
    for (int k = 0; k < 4; ++k) {
      for (int power = 1; power <= 4; ++power) moments[power] += std::pow(z[k], power) / kCount;
      neighbours += z[k] * z[(k + 1) % 4] / kCount;
    }
  }
  EXPECT_NEAR(moments[1], 0, 0.01);
  EXPECT_NEAR(moments[2], 1, 0.015);
  EXPECT_NEAR(moments[3], 0, 0.04);
  EXPECT_NEAR(moments[4], 3, 0.1);
  EXPECT_NEAR(neighbours, 0, 0.01);
}

TEST(Random, UniformsExcludeBothEnds) {
  EXPECT_GT(to_uniform(0), 0);
  EXPECT_LT(to_uniform(UINT32_MAX), 1);
}

TEST(Random, EveryPartOfTheAddressMatters) {
  const std::vector<RandomKey> keys = {{},          {.seed = 1},    {.purpose = Purpose::noise},
                                       {.step = 1}, {.example = 1}, {.layer = 1}};
  std::set<uint32_t> seen = {RandomKey{}.bits(1)[0]};
  for (const RandomKey& key : keys) seen.insert(key.bits(0)[0]);
  EXPECT_EQ(seen.size(), keys.size() + 1);
}

TEST(Random, PermutesAnyCount) {
  for (const uint32_t count : {1, 2, 3, 16, 17, 1000, 4097}) {
    std::set<uint32_t> seen;
    for (uint32_t i = 0; i < count; ++i) seen.insert(RandomKey{.step = count}.permute(i, count));
    EXPECT_EQ(seen.size(), count);
    EXPECT_EQ(*seen.rbegin(), count - 1);
  }
}

TEST(Random, PermutationsSendAnIndexEverywhereEqually) {
  std::vector<int> hits(10);
  for (uint32_t epoch = 0; epoch < 10'000; ++epoch) ++hits[RandomKey{.step = epoch}.permute(3, 10)];
  for (const int count : hits) EXPECT_NEAR(count, 1000, 130);
}

}  // namespace
}  // namespace shape
