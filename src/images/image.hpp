#pragma once

#include <cstdint>
#include <vector>

namespace shape::images {

/// The most pixels in one image. Each decoding thread holds one image at full size.
constexpr int64_t kMaxPixels = 150'000'000;

/// One image on its way into a set.
template <typename Value>
struct Raster {
  int height = 0;
  int width = 0;
  int channels = 0;
  std::vector<Value> pixels;  ///< height × width × channels
};

using Image = Raster<uint8_t>;
using Field = Raster<float>;  ///< measurements, in their own units

/// A black image. Throws InputError if it would have more than kMaxPixels.
Image blank_image(int64_t height, int64_t width, int channels);

/// Undoes an EXIF orientation: 2 to 8 mirror and turn, and other values do nothing.
Image turn_upright(Image image, int orientation);

/// The largest centred square, resized to `side` × `side` with a Lanczos filter.
Image resize_to_square(const Image& image, int side);

/// The same, with nothing rounded or clipped.
Field resize_to_square(const Field& field, int side);

}  // namespace shape::images
