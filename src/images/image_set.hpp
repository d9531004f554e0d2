#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace shape::images {

/// Images of one size, with any number of channels.
struct ImageSet {
  int64_t count = 0;
  int height = 0;
  int width = 0;
  int channels = 0;
  std::vector<uint8_t> pixels;  ///< count × height × width × channels
  bool floats = false;          ///< `pixels` then holds float32 values, in the data's own units
  std::vector<int> labels;      ///< each image's class, from 0; or empty

  int64_t image_bytes() const { return int64_t{height} * width * channels * (floats ? 4 : 1); }

  std::span<const uint8_t> image(int64_t index) const {
    return std::span(pixels).subspan(index * image_bytes(), image_bytes());
  }

  /// `more` has the same size and channels.
  void append(const ImageSet& more) {
    count += more.count;
    pixels.insert(pixels.end(), more.pixels.begin(), more.pixels.end());
    labels.insert(labels.end(), more.labels.begin(), more.labels.end());
  }

  bool operator==(const ImageSet&) const = default;
};

/// The SHA-256 of the shape, the pixels and any labels, in hexadecimal.
std::string fingerprint(const ImageSet& images);
std::string fingerprint(const ImageSet& form, const uint8_t* pixels);

/// Grey images as RGB.
ImageSet to_colour(const ImageSet& grey);

/// Throws InputError unless `factor` divides height and width.
void check_shrinking(const ImageSet& form, int factor);

/// The mean of each `factor` × `factor` block, rounded for bytes.
ImageSet shrink(const ImageSet& images, int factor);

}  // namespace shape::images
