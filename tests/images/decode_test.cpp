#include "images/decode.hpp"

#include <gmock/gmock.h>
#include <png.h>

#include "images/samples.hpp"
#include "support/refusal.hpp"

namespace shape::images {
namespace {

using namespace shape::testing;
using ::testing::ElementsAre;

MATCHER(within_jpeg_rounding, "") { return std::abs(std::get<0>(arg) - std::get<1>(arg)) <= 4; }

auto is_near(const Bytes& pixels) { return ::testing::Pointwise(within_jpeg_rounding(), pixels); }

TEST(Decode, ReadsGreyAndColour) {
  for (const int channels : {1, 3}) {
    const Image image = noise(5, 9, channels, 1);
    EXPECT_EQ(decode(png_file(image)).pixels, image.pixels);
    const Image lossy = decode(jpeg_file(image));
    EXPECT_THAT(lossy, ::testing::FieldsAre(5, 9, channels, is_near(image.pixels)));
  }
}

TEST(Decode, ReadsInterlacedPng) {
  const Bytes pixels = noise(11, 13, 3, 2).pixels;
  const PngSpec spec{11, 13, PNG_COLOR_TYPE_RGB, 8, pixels, {}, {}, "", 0, true};
  EXPECT_EQ(decode(png_file(spec)).pixels, pixels);
}

TEST(Decode, LaysTransparencyOverWhite) {
  const Image rgba{1, 3, 4, {10, 20, 30, 255, 10, 20, 30, 0, 0, 100, 255, 51}};
  EXPECT_THAT(decode(png_file(rgba)).pixels, ElementsAre(10, 20, 30, 255, 255, 255, 204, 224, 255));
  const Image grey_alpha{1, 2, 2, {7, 255, 0, 51}};
  EXPECT_THAT(decode(png_file(grey_alpha)).pixels, ElementsAre(7, 204));
}

TEST(Decode, ExpandsPalettesAndSingleBits) {
  const PngSpec palette{.width = 3,
                        .colour_type = PNG_COLOR_TYPE_PALETTE,
                        .depth = 2,
                        .rows = {0b10'00'01'00},
                        .palette = {1, 2, 3, 4, 5, 6, 7, 8, 9},
                        .palette_alpha = {0}};
  EXPECT_THAT(decode(png_file(palette)).pixels, ElementsAre(7, 8, 9, 255, 255, 255, 4, 5, 6));
  const PngSpec bits{.width = 3, .depth = 1, .rows = {0b1010'0000}};
  EXPECT_THAT(decode(png_file(bits)).pixels, ElementsAre(255, 0, 255));
}

TEST(Decode, ScalesSixteenBitsWhateverTheGamma) {
  for (const double gamma : {0.0, 1.0, 0.45455}) {
    const PngSpec spec{
        .width = 4, .depth = 16, .rows = {0, 0, 0, 200, 64, 64, 255, 255}, .gamma = gamma};
    EXPECT_THAT(decode(png_file(spec)).pixels, ElementsAre(0, 1, 64, 255));
  }
}

TEST(Decode, TurnsInkIntoLight) {
  const Image cyan_and_half_black{1, 2, 4, {0, 255, 255, 255, 255, 255, 100, 128}};
  EXPECT_THAT(decode(jpeg_file(cyan_and_half_black)).pixels, is_near({0, 255, 255, 128, 128, 50}));
}

TEST(Decode, FollowsEveryExifOrientation) {
  const Image stored{2, 3, 1, {10, 20, 30, 40, 50, 60}};
  const std::vector<Bytes> upright = {{10, 20, 30, 40, 50, 60}, {30, 20, 10, 60, 50, 40},
                                      {60, 50, 40, 30, 20, 10}, {40, 50, 60, 10, 20, 30},
                                      {10, 40, 20, 50, 30, 60}, {40, 10, 50, 20, 60, 30},
                                      {60, 30, 50, 20, 40, 10}, {30, 60, 20, 50, 10, 40}};
  for (char orientation = 1; orientation <= 8; ++orientation) {
    SCOPED_TRACE(int{orientation});
    const std::string exif = exif_with_orientation(orientation);
    const Image photo = decode(jpeg_file(stored, exif));
    EXPECT_EQ(photo.width, orientation < 5 ? 3 : 2);
    EXPECT_THAT(photo.pixels, is_near(upright[orientation - 1]));
    const PngSpec spec{.height = 2, .width = 3, .rows = stored.pixels, .exif = exif};
    EXPECT_EQ(decode(png_file(spec)).pixels, upright[orientation - 1]);
  }
}

TEST(Decode, AcceptsFlawsThatLoseNoPixels) {
  const Image image = noise(8, 8, 3, 3);
  std::string padded = jpeg_file(image, "not EXIF at all");
  padded.insert(padded.find("\xFF\xDB"), 3, '\0');
  EXPECT_THAT(decode(padded + "trailer").pixels, is_near(image.pixels));
}

TEST(Decode, RefusesAFileCutAnywhere) {
  const Image image = noise(16, 16, 3, 4);
  for (const std::string& file : {png_file(image), jpeg_file(image)}) {
    for (size_t size = 0; size < file.size(); ++size) {
      ASSERT_THROW(decode(file.substr(0, size)), InputError) << size << " of " << file.size();
    }
  }
}

TEST(Decode, RefusesAJpegThatEndsProperlyButEarly) {
  std::string file = jpeg_file(noise(32, 32, 3, 5));
  file.erase(file.size() - 1000, 998);
  EXPECT_THAT([&] { decode(file); }, is_refused_with("premature end"));
}

TEST(Decode, RefusesAHugeImageFromItsHeader) {
  std::string file = jpeg_file(noise(8, 8, 3, 6));
  file.replace(file.find("\xFF\xC0") + 5, 4, "\xEA\x60\xC3\x50");
  EXPECT_THAT([&] { decode(file); }, is_refused_with("50000 × 60000", "150 million", "shrink"));
}

}  // namespace
}  // namespace shape::images
