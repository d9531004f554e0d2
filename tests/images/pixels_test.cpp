#include <algorithm>
#include <cmath>

#include <gmock/gmock.h>

#include "images/array_samples.hpp"
#include "images/decode.hpp"
#include "images/image.hpp"
#include "images/image_set.hpp"
#include "images/png.hpp"
#include "images/samples.hpp"
#include "support/refusal.hpp"

namespace shape::images {
namespace {

using namespace shape::testing;
using ::testing::ElementsAre;

Image draw(int height, int width, const auto& shade) {
  Image image = blank_image(height, width, 1);
  for (int i = 0; i < height * width; ++i) image.pixels[i] = shade(i / width, i % width);
  return image;
}

TEST(TurnUpright, TurnsALargeImageClockwise) {
  const Image stored = noise(150, 70, 1, 1);
  const Image turned =
      draw(70, 150, [&](int y, int x) { return stored.pixels[(149 - x) * 70 + y]; });
  EXPECT_EQ(turn_upright(stored, 6).pixels, turned.pixels);
}

TEST(Resize, CropsTheMiddle) {
  const Image wide{2, 4, 1, {1, 2, 3, 4, 5, 6, 7, 8}};
  EXPECT_THAT(resize_to_square(wide, 2).pixels, ElementsAre(2, 3, 6, 7));
  const Image tall{3, 1, 3, {1, 2, 3, 4, 5, 6, 7, 8, 9}};
  EXPECT_THAT(resize_to_square(tall, 1).pixels, ElementsAre(4, 5, 6));
}

TEST(Resize, KeepsARampInPlace) {
  const Image ramp = draw(60, 60, [](int y, int x) { return y + 3 * x; });
  for (const int side : {16, 25, 90}) {
    const Image resized = resize_to_square(ramp, side);
    const auto source = [&](int i) { return (i + 0.5) * 60 / side - 0.5; };
    for (int y = 4; y < side - 4; ++y) {
      for (int x = 4; x < side - 4; ++x) {
        ASSERT_NEAR(resized.pixels[y * side + x], source(y) + 3 * source(x), 0.6);
      }
    }
  }
}

TEST(Resize, TurnsFineDetailIntoGreyNotMoire) {
  const Image checks = draw(101, 101, [](int y, int x) { return (x + y) % 2 * 200; });
  EXPECT_THAT(resize_to_square(checks, 16).pixels, ::testing::Each(100));
}

TEST(Resize, ClipsOvershootAtEdges) {
  const Image edge = draw(8, 8, [](int, int x) { return x < 4 ? 0 : 255; });
  const Image large = resize_to_square(edge, 32);
  for (int x = 0; x < 32; ++x) EXPECT_EQ(large.pixels[x] > 127, x >= 16);
}

TEST(Shrink, AveragesEachBlockOfEachChannelAndImage) {
  const ImageSet images{3, 6, 9, 3, noise(18, 9, 3, 1).pixels};
  const ImageSet small = shrink(images, 3);
  ASSERT_THAT(small, ::testing::FieldsAre(3, 2, 3, 3, ::testing::SizeIs(54), false, ElementsAre()));
  for (int i = 0; i < 54; ++i) {
    const int corner = (i / 9 * 3 * 9 + i / 3 % 3 * 3) * 3 + i % 3;
    double sum = 0;
    for (int k = 0; k < 9; ++k) sum += images.pixels[corner + (k / 3 * 9 + k % 3) * 3];
    EXPECT_EQ(small.pixels[i], std::lround(sum / 9));
  }
  EXPECT_EQ(shrink(images, 1), images);
  EXPECT_THAT([&] { shrink(images, 2); }, is_refused_with("9 × 6", "factor of 2"));
}

TEST(Fingerprint, CoversShapeAndPixels) {
  // From: printf '1 1 3 1\nabc' | sha256sum
  const std::string known = "3a17dfaf2cf78016418317144ebd65d39f8409a8325be3e7c1dd5ced0b89b4a1";
  EXPECT_EQ(fingerprint({1, 1, 3, 1, {'a', 'b', 'c'}}), known);
  EXPECT_NE(fingerprint({1, 3, 1, 1, {'a', 'b', 'c'}}), known);
  const ImageSet bytes{1, 1, 4, 1, {1, 2, 3, 4}};
  EXPECT_NE(fingerprint({1, 1, 1, 1, bytes.pixels, true}), fingerprint({1, 1, 1, 1, {1}}));
  EXPECT_NE(fingerprint({1, 1, 4, 1, bytes.pixels, false, {0}}), fingerprint(bytes));
  EXPECT_NE(fingerprint({1, 1, 4, 1, bytes.pixels, false, {0}}),
            fingerprint({1, 1, 4, 1, bytes.pixels, false, {1}}));
}

TEST(Grid, PlacesImagesRowByRow) {
  for (const int channels : {1, 3}) {
    const ImageSet images{5, 2, 4, channels, noise(10, 4, channels, 2).pixels};
    Image grid = decode(encode_png_grid(images));
    ASSERT_THAT(grid, ::testing::FieldsAre(2 * 2 + 2, 3 * 4 + 4, channels, ::testing::_));
    const int row_bytes = 4 * channels;
    for (int i = 0; i < 5; ++i) {
      for (int y = 0; y < 2; ++y) {
        uint8_t* row = &grid.pixels[((i / 3 * 4 + y) * grid.width + i % 3 * 6) * channels];
        EXPECT_TRUE(std::equal(row, row + row_bytes, &images.image(i)[y * row_bytes]));
        std::fill_n(row, row_bytes, 255);
      }
    }
    EXPECT_THAT(grid.pixels, ::testing::Each(255));
  }
}

TEST(Grid, ShowsTheFirstChannels) {
  EXPECT_THAT(decode(encode_png_grid({1, 1, 2, 2, {1, 2, 3, 4}})).pixels, ElementsAre(1, 3));
  EXPECT_THAT(decode(encode_png_grid({1, 1, 1, 4, {1, 2, 3, 4}})).pixels, ElementsAre(1, 2, 3));
  EXPECT_THROW(encode_png_grid({0, 2, 2, 3, {}}), Error);
}

TEST(Grid, ScalesEachChannelOfFloatsWhateverItsOutliers) {
  std::vector<float> values;
  for (int i = 0; i < 200; ++i) values.insert(values.end(), {i % 4 * 1e-6F, -500.F * (i % 2), 7});
  values[3 * 100] = 1e30;
  values[3 * 101] = NAN;
  const std::string bytes = bytes_of(values);
  const Image shown = decode(encode_png_grid({1, 1, 200, 3, {bytes.begin(), bytes.end()}, true}));
  EXPECT_THAT(std::span(shown.pixels).first(12),
              ElementsAre(0, 255, 128, 85, 0, 128, 170, 255, 128, 255, 0, 128));
}

}  // namespace
}  // namespace shape::images
