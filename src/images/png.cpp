#include "images/png.hpp"

#include <algorithm>
#include <cmath>

#include <png.h>

#include "base/error.hpp"

namespace shape::images {
namespace {

constexpr int kGap = 2;

/// The values that are shown as black and as white. Percentiles keep outliers from setting them.
std::pair<double, double> shown_range(std::vector<float> values) {
  std::erase_if(values, [](float value) { return !std::isfinite(value); });
  if (values.empty()) return {0, 0};
  std::ranges::sort(values);
  const size_t tail = values.size() / 100;
  const float low = values[tail];
  const float high = values[values.size() - 1 - tail];
  if (low < high) return {low, high};
  return {values.front(), values.back()};
}

ImageSet to_display(const ImageSet& images) {
  ImageSet shown{images.count, images.height, images.width, images.channels < 3 ? 1 : 3};
  shown.pixels.resize(shown.count * shown.image_bytes());
  const auto* floats = reinterpret_cast<const float*>(images.pixels.data());
  std::vector<float> values(shown.pixels.size() / shown.channels);
  for (int c = 0; c < shown.channels; ++c) {
    for (size_t i = 0; i < values.size(); ++i) {
      const size_t at = i * images.channels + c;
      values[i] = images.floats ? floats[at] : images.pixels[at];
    }
    const auto [low, high] = images.floats ? shown_range(values) : std::pair(0.0, 255.0);
    for (size_t i = 0; i < values.size(); ++i) {
      const double share = (values[i] - low) / (high - low);
      shown.pixels[i * shown.channels + c] =
          std::lround(255 * (std::isnan(share) ? 0.5 : std::clamp(share, 0.0, 1.0)));
    }
  }
  return shown;
}

ImageSet arrange_in_grid(const ImageSet& images) {
  const int columns = std::ceil(std::sqrt(images.count));
  const int rows = (images.count + columns - 1) / columns;
  ImageSet grid{1, rows * (images.height + kGap) - kGap, columns * (images.width + kGap) - kGap,
                images.channels};
  grid.pixels.assign(grid.image_bytes(), 255);

  const int row_bytes = images.width * images.channels;
  for (int64_t i = 0; i < images.count; ++i) {
    const int64_t top = i / columns * (images.height + kGap);
    const int64_t left = i % columns * (images.width + kGap);
    for (int64_t y = 0; y < images.height; ++y) {
      std::copy_n(&images.image(i)[y * row_bytes], row_bytes,
                  &grid.pixels[((top + y) * grid.width + left) * grid.channels]);
    }
  }
  return grid;
}

}  // namespace

std::string encode_png_grid(const ImageSet& images) {
  if (images.count < 1) throw Error("cannot draw a grid of no images");
  const ImageSet grid = arrange_in_grid(to_display(images));
  png_image png{};
  png.version = PNG_IMAGE_VERSION;
  png.width = grid.width;
  png.height = grid.height;
  png.format = grid.channels == 1 ? PNG_FORMAT_GRAY : PNG_FORMAT_RGB;

  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(png);
  std::string bytes(size, '\0');
  if (!png_image_write_to_memory(&png, bytes.data(), &size, 0, grid.pixels.data(), 0, nullptr)) {
    throw Error("cannot encode a PNG file: {}", std::string_view(png.message));
  }
  bytes.resize(size);
  return bytes;
}

}  // namespace shape::images
