#include "images/dead_leaves.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/random.hpp"

// Stored runs depend on every pixel made here. The arithmetic is in integers, or in single
// operations that IEEE 754 rounds exactly, so that no compiler or processor changes one.

namespace shape::images {
namespace {

constexpr int kSide = 32;
constexpr int kLeaves = 900;

// Lengths are in 64ths of a pixel.
constexpr int kPixel = 64;
constexpr int kMinRadius = kPixel;
constexpr int kMaxRadius = 20 * kPixel;

/// Red, green and blue in 16 bits each, so that one multiplication scales all three.
using Colour = uint64_t;
constexpr Colour kEachChannel = 0x1'0001'0001;
using Canvas = std::array<Colour, kSide * kSide>;

/// The sum of two random bytes, centred and scaled: a triangular distribution on ±`range`.
int deviation(uint32_t bits, int range) {
  return (static_cast<int>((bits & 255) + (bits >> 8 & 255)) - 255) * range / 255;
}

/// A colour on the axes along which natural colours vary independently, the widest first.
struct Tone {
  int light = 0;
  int warm = 0;  ///< orange against blue
  int green = 0;

  Tone varied(uint32_t bits, uint32_t more_bits, const Tone& range) const {
    return {light + deviation(bits, range.light), warm + deviation(bits >> 16, range.warm),
            green + deviation(more_bits, range.green)};
  }

  Colour colour() const {
    const auto channel = [](int value) -> Colour { return std::clamp(value, 0, 255); };
    return channel(light + warm - green / 2) | channel(light + green) << 16 |
           channel(light - warm - green / 2) << 32;
  }
};

constexpr Tone kMeanScene{120, 8, 2};
constexpr Tone kAmongScenes{70, 45, 20};
constexpr Tone kAmongLeaves{135, 40, 16};

/// For a density of 1/r³, it is 1/r² that is uniform.
int radius_from(uint32_t sixteen_bits) {
  constexpr int64_t kRange = 1 << 16;
  constexpr int64_t kMin = kMinRadius * kMinRadius;
  constexpr int64_t kMax = kMaxRadius * kMaxRadius;
  const double square = static_cast<double>(kMin * kMax * kRange) /
                        static_cast<double>(kMin * kRange + (kMax - kMin) * sixteen_bits);
  return static_cast<int>(std::sqrt(square));
}

/// Leaves fall around the image too, so that its borders are like its middle.
int coordinate_from(uint32_t sixteen_bits) {
  return static_cast<int>(sixteen_bits * (kSide * kPixel + 2 * kMaxRadius) >> 16) - kMaxRadius;
}

/// The pixels of a row or column that a leaf touches.
struct Reach {
  int first, end;

  Reach(int centre, int radius)
      : first(std::max(centre - radius, 0) / kPixel),
        end(std::min((centre + radius + kPixel) / kPixel, kSide)) {}

  bool empty() const { return first >= end; }
};

void paint_leaf(Canvas& canvas, int centre_x, int centre_y, int radius, Colour colour) {
  // Near the rim, (r² - d²) / 2r is the depth inside it, which gives the share of a pixel that
  // is covered, here in 256ths.
  const int64_t slope = (256 << 16) / (2 * radius * kPixel);
  const Reach rows(centre_y, radius);
  const Reach columns(centre_x, radius);
  for (int y = rows.first; y < rows.end; ++y) {
    const int dy = y * kPixel + kPixel / 2 - centre_y;
    for (int x = columns.first; x < columns.end; ++x) {
      const int dx = x * kPixel + kPixel / 2 - centre_x;
      const int64_t depth = (radius * radius - dx * dx - dy * dy) * slope >> 16;
      const uint64_t cover = std::clamp<int64_t>(128 + depth, 0, 256);
      Colour& pixel = canvas[y * kSide + x];
      pixel =
          (colour * cover + pixel * (256 - cover) + 128 * kEachChannel) >> 8 & 255 * kEachChannel;
    }
  }
}

}  // namespace

Image dead_leaves(uint32_t index) {
  const RandomKey key{.purpose = Purpose::builtin_data, .example = index};
  const Four<uint32_t> scene_bits = key.bits(0);
  const Tone scene = kMeanScene.varied(scene_bits[0], scene_bits[1], kAmongScenes);

  Canvas canvas;
  canvas.fill(scene.colour());
  for (int leaf = 1; leaf <= kLeaves; ++leaf) {
    const Four<uint32_t> bits = key.bits(leaf);
    const int x = coordinate_from(bits[0] & 0xFFFF);
    const int y = coordinate_from(bits[0] >> 16);
    const int radius = radius_from(bits[1] & 0xFFFF);
    if (Reach(x, radius).empty() || Reach(y, radius).empty()) continue;
    paint_leaf(canvas, x, y, radius, scene.varied(bits[2], bits[3], kAmongLeaves).colour());
  }

  Image image = blank_image(kSide, kSide, 3);
  uint8_t* out = image.pixels.data();
  for (const Colour pixel : canvas) {
    for (int c = 0; c < 3; ++c) *out++ = pixel >> 16 * c;
  }
  return image;
}

}  // namespace shape::images
