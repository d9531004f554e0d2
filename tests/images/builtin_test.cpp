#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>
#include <numeric>

#include <gmock/gmock.h>

#include "images/load.hpp"

namespace shape::images {
namespace {

/// The power of the green channel at `cycles` across the image, under a Hann window.
double power_at(const ImageSet& images, int cycles) {
  const double step = 2 * std::numbers::pi / images.width;
  double power = 0;
  for (int64_t i = 0; i < images.count; ++i) {
    std::complex<double> sum;
    for (int p = 0; p < images.height * images.width; ++p) {
      const int x = p % images.width;
      const int y = p / images.width;
      const double window = (1 - std::cos(step * x)) * (1 - std::cos(step * y));
      sum += window * images.image(i)[3 * p + 1] * std::polar(1.0, step * cycles * x);
    }
    power += std::norm(sum);
  }
  return power;
}

TEST(Builtin, NeverChanges) {
  const ImageSet images = load({.path = "builtin", .threads = 3});
  EXPECT_THAT(images,
              ::testing::FieldsAre(4096, 32, 32, 3, ::testing::_, false, ::testing::IsEmpty()));
  EXPECT_EQ(fingerprint(images),
            "9083e74450cfb3f0538f0b7afcbf4506a0bd6a0c11132f24f0496ace837f79a5");
}

TEST(Builtin, HasPowerThatFallsRoughlyAsTheSquareOfFrequency) {
  const ImageSet images = load({.path = "builtin", .limit = 512});
  for (const int cycles : {2, 3, 4}) {
    const double slope = std::log2(power_at(images, 2 * cycles) / power_at(images, cycles));
    EXPECT_NEAR(slope, -2, 0.75) << "in the octave from " << cycles;
  }
}

TEST(Builtin, HonoursLimitAndResolution) {
  const ImageSet two = load({.path = "builtin", .limit = 2});
  const ImageSet four = load({.path = "builtin", .limit = 4});
  EXPECT_TRUE(std::ranges::equal(two.image(1), four.image(2)));
  EXPECT_THAT(
      load({.path = "builtin", .resolution = 8, .limit = 5}),
      ::testing::FieldsAre(5, 8, 8, 3, ::testing::SizeIs(5 * 8 * 8 * 3), false, ::testing::_));
}

TEST(Builtin, HasThreeEvenClassesOfBrightness) {
  const ImageSet images = load({.path = "builtin", .limit = 300, .threads = 2, .labels = true});
  for (int64_t i = 0; i < images.count; ++i) {
    const double mean = std::reduce(images.image(i).begin(), images.image(i).end(), 0.0) / 3072;
    EXPECT_EQ(images.labels[i], (mean >= 108) + (mean >= 135));
  }
  for (const int label : {0, 1, 2}) EXPECT_NEAR(std::ranges::count(images.labels, label), 100, 25);
}

}  // namespace
}  // namespace shape::images
