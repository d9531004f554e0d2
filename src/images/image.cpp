#include "images/image.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>

#include "base/error.hpp"

namespace shape::images {
namespace {

// Resizing is in fixed point, so that every machine gets the same pixels and the same fingerprint.
constexpr int kWeightBits = 22;
constexpr int kLobes = 3;

/// The weights of the input pixels, from `first` on, that make one output pixel.
struct Taps {
  int first = 0;
  std::vector<int32_t> weights;
  int32_t total = 0;  ///< 2^kWeightBits, but for rounding
};

double lanczos(double x) {
  if (x == 0) return 1;
  if (std::abs(x) >= kLobes) return 0;
  const double angle = std::numbers::pi * x;
  return kLobes * std::sin(angle) * std::sin(angle / kLobes) / (angle * angle);
}

std::vector<Taps> make_filter(int from, int to) {
  const double step = static_cast<double>(from) / to;
  const double stretch = std::max(step, 1.0);  // widening the filter is what removes aliasing
  std::vector<Taps> filter(to);
  std::vector<double> weights;
  for (int i = 0; i < to; ++i) {
    const double centre = (i + 0.5) * step;
    const int first = std::max<int>(std::lround(centre - kLobes * stretch), 0);
    const int end = std::min<int>(std::lround(centre + kLobes * stretch), from);
    weights.clear();
    for (int j = first; j < end; ++j) weights.push_back(lanczos((j + 0.5 - centre) / stretch));
    const double scale = (1 << kWeightBits) / std::accumulate(weights.begin(), weights.end(), 0.0);
    filter[i].first = first;
    for (const double weight : weights) filter[i].weights.push_back(std::lround(weight * scale));
    filter[i].total = std::reduce(filter[i].weights.begin(), filter[i].weights.end());
  }
  return filter;
}

/// Sets share few sizes, and for small images a filter costs more to make than to apply.
const std::vector<Taps>& filter_for(int from, int to) {
  thread_local std::pair<int, int> sizes;
  thread_local std::vector<Taps> filter;
  if (sizes != std::pair(from, to)) {
    filter = make_filter(from, to);
    sizes = {from, to};
  }
  return filter;
}

/// Filters down into a row of `Partial`, then across into a `Sum`. `finish` is given that and the
/// total of its weights.
template <typename Partial, typename Sum, typename Value>
Raster<Value> resize(const Raster<Value>& image, int side, const auto& finish) {
  const int crop = std::min(image.height, image.width);
  const int channels = image.channels;
  const int64_t stride = int64_t{image.width} * channels;
  const Value* corner =
      &image.pixels[(image.height - crop) / 2 * stride + (image.width - crop) / 2 * channels];
  const std::vector<Taps>& filter = filter_for(crop, side);

  Raster<Value> square{side, side, channels, std::vector<Value>(int64_t{side} * side * channels)};
  Value* out = square.pixels.data();
  std::vector<Partial> row(crop * channels);
  for (const Taps& down : filter) {
    std::ranges::fill(row, 0);
    const Value* in = corner + down.first * stride;
    for (size_t y = 0; y < down.weights.size(); ++y) {
      const Partial weight = down.weights[y];
      for (size_t i = 0; i < row.size(); ++i) row[i] += weight * in[y * stride + i];
    }
    for (const Taps& across : filter) {
      for (int c = 0; c < channels; ++c) {
        Sum sum = 0;
        for (size_t x = 0; x < across.weights.size(); ++x) {
          sum += static_cast<Sum>(across.weights[x]) * row[(across.first + x) * channels + c];
        }
        *out++ = finish(sum, static_cast<double>(down.total) * across.total);
      }
    }
  }
  return square;
}

}  // namespace

Image blank_image(int64_t height, int64_t width, int channels) {
  if (height * width > kMaxPixels) {
    throw InputError("its {} × {} pixels are over the limit of {} million; shrink or remove it",
                     width, height, kMaxPixels / 1'000'000);
  }
  return {static_cast<int>(height), static_cast<int>(width), channels,
          std::vector<uint8_t>(height * width * channels)};
}

Image turn_upright(Image image, int orientation) {
  if (orientation < 2 || orientation > 8) return image;
  const bool transposed = orientation >= 5;
  const bool from_right = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool from_bottom =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;

  Image upright = transposed ? blank_image(image.width, image.height, image.channels)
                             : blank_image(image.height, image.width, image.channels);
  const auto pixel_of = [](Image& picture, int64_t row, int64_t column) {
    return &picture.pixels[(row * picture.width + column) * picture.channels];
  };
  // Narrow strips keep the rows that a transposition reads in the processor's cache.
  constexpr int kStrip = 64;
  for (int left = 0; left < upright.width; left += kStrip) {
    const int right = std::min(left + kStrip, upright.width);
    for (int y = 0; y < upright.height; ++y) {
      uint8_t* out = pixel_of(upright, y, left);
      for (int x = left; x < right; ++x) {
        const int row = transposed ? x : y;
        const int column = transposed ? y : x;
        const uint8_t* in = pixel_of(image, from_bottom ? image.height - 1 - row : row,
                                     from_right ? image.width - 1 - column : column);
        for (int c = 0; c < image.channels; ++c) *out++ = in[c];
      }
    }
  }
  return upright;
}

Image resize_to_square(const Image& image, int side) {
  return resize<int32_t, int64_t>(image, side, [](int64_t sum, double /*total*/) {
    return std::clamp<int64_t>((sum + (int64_t{1} << (2 * kWeightBits - 1))) >> (2 * kWeightBits),
                               0, 255);
  });
}

Field resize_to_square(const Field& field, int side) {
  static constexpr double kLargest = std::numeric_limits<float>::max();
  return resize<double, double>(field, side, [](double sum, double total) {
    return std::clamp(sum / total, -kLargest, kLargest);
  });
}

}  // namespace shape::images
