#include <omp.h>

#include <algorithm>
#include <numeric>

#include "kernels/host/convolutions.hpp"
#include "kernels/host/product.hpp"
#include "kernels/host/scratch.hpp"
#include "kernels/host/winograd_transforms.hpp"

// Images are cut into tiles of 4 × 4. Spread to 6 × 6, each of the 36 positions is one product of
// matrices: tiles × in times in × out.
namespace shape::kernels::winograd {
namespace {

using Shape = ConvolutionShape;

constexpr int kPositions = 36;
constexpr int kPanel = Product::kColumns;
constexpr int kTilesAtOnce = 4 * Product::kRows;
// Added to strides, so that neighbouring rows do not compete for one set of the cache.
constexpr int kSkew = 16;

int divide_up(int count, int by) { return (count + by - 1) / by; }

thread_local Scratch for_filters;
thread_local Scratch for_tiles;

int tile_count(const Shape& shape) {
  return shape.images * divide_up(shape.height, 4) * divide_up(shape.width, 4);
}

/// The numbers of the pixels in a square about a tile; −1 for those outside the image.
template <int kSide>
std::array<int64_t, kSide * kSide> pixels_of(const Shape& shape, int tile) {
  const int across = divide_up(shape.width, 4);
  const int down = divide_up(shape.height, 4);
  const int64_t image = tile / (across * down);
  const int top = tile / across % down * 4 - (kSide - 4) / 2;
  const int left = tile % across * 4 - (kSide - 4) / 2;
  std::array<int64_t, kSide * kSide> pixels;
  for (int y = top; y < top + kSide; ++y) {
    for (int x = left; x < left + kSide; ++x) {
      const bool inside = y >= 0 && y < shape.height && x >= 0 && x < shape.width;
      pixels[(y - top) * kSide + x - left] =
          inside ? (image * shape.height + y) * shape.width + x : -1;
    }
  }
  return pixels;
}

/// Writes a tile's channels at each position, with `stride` between the positions.
template <int kSide, Line<6> (*along)(const Line<kSide>&)>
[[gnu::flatten]] void spread_tile(const Shape& shape, const float* images, int channels, int tile,
                                  float* spread, int64_t stride) {
  alignas(64) static constexpr float kOutside[Shape::kMaxChannels] = {};
  std::array<const float*, kSide * kSide> sources;
  std::ranges::transform(pixels_of<kSide>(shape, tile), sources.begin(), [&](int64_t pixel) {
    return pixel < 0 ? kOutside : images + pixel * channels;
  });
  for (int c = 0; c < channels; c += kPack) {
    transform<kSide, 6, along>(
        [&](int cell) { return load(sources[cell] + c); },
        [&](int position, Floats values) { store(spread + position * stride + c, values); });
  }
}

/// For each panel of outputs and each position, a matrix of in × kPanel.
struct SpreadFilters {
  /// `read(in, out, tap)` gives a pack of outputs.
  SpreadFilters(const Shape& shape, const auto& read)
      : stride(int64_t{shape.in} * kPanel + kSkew),
        values(for_filters.get(divide_up(shape.out, kPanel) * kPositions * stride)) {
#pragma omp parallel for
    for (int panel = 0; panel < divide_up(shape.out, kPanel); ++panel) {
      float* first = matrix(panel, 0);
      for (int in = 0; in < shape.in; ++in) {
        for (int lane = 0; lane < std::min(kPanel, shape.out - panel * kPanel); lane += kPack) {
          transform<3, 6, spread_filter>(
              [&](int tap) { return read(in, panel * kPanel + lane, tap); },
              [to = first + in * kPanel + lane, step = stride](int position, Floats spread) {
                store(to + position * step, spread);
              });
        }
      }
    }
  }

  float* matrix(int panel, int position) const {
    return values + (panel * kPositions + position) * stride;
  }

  int64_t stride;
  float* values;
};

struct Output {
  const float* bias;
  const float* residual;
  float* y;
};

[[gnu::flatten]] void gather_tile(const float* products, int64_t stride,
                                  const std::array<int64_t, 16>& pixels, int channels, int channel,
                                  const Output output) {
  const Floats bias = output.bias ? load(output.bias + channel) : Floats{};
  transform<6, 4, gather_output>([&](int position) { return load(products + position * stride); },
                                 [&](int cell, Floats values) {
                                   if (pixels[cell] < 0) return;
                                   const int64_t at = pixels[cell] * channels + channel;
                                   if (output.residual) values += load(output.residual + at);
                                   store(output.y + at, values + bias);
                                 });
}

/// Some tiles, for every `panel_step`th panel of outputs.
void convolve_tiles(const Shape& shape, const float* x, const SpreadFilters& filters,
                    int first_tile, int first_panel, int panel_step, const Output& output) {
  const int tiles = std::min(kTilesAtOnce, tile_count(shape) - first_tile);
  const int64_t stride = int64_t{kTilesAtOnce} * shape.in + kSkew;
  constexpr int kProductStride = kTilesAtOnce * kPanel + kSkew;
  float* inputs = for_tiles.get(kPositions * (stride + kProductStride));
  float* products = inputs + kPositions * stride;

  std::array<int64_t, 16> pixels[kTilesAtOnce];
  for (int row = 0; row < tiles; ++row) {
    const int tile = first_tile + row;
    spread_tile<6, spread_input>(shape, x, shape.in, tile, inputs + row * shape.in, stride);
    pixels[row] = pixels_of<4>(shape, tile);
  }
  for (int panel = first_panel; panel * kPanel < shape.out; panel += panel_step) {
    const int columns = std::min(kPanel, shape.out - panel * kPanel);
    for (int position = 0; position < kPositions; ++position) {
      Product{inputs + position * stride,
              shape.in,
              1,
              filters.matrix(panel, position),
              kPanel,
              products + position * kProductStride,
              kPanel,
              shape.in,
              false}(tiles, columns);
    }
    for (int row = 0; row < tiles; ++row) {
      for (int lane = 0; lane < columns; lane += kPack) {
        gather_tile(products + row * kPanel + lane, kProductStride, pixels[row], shape.out,
                    panel * kPanel + lane, output);
      }
    }
  }
}

void convolve_all(const Shape& shape, const float* x, const SpreadFilters& filters,
                  const Output& output) {
  const int chunks = divide_up(tile_count(shape), kTilesAtOnce);
  // With few tiles, the threads share the outputs out too.
  const int threads = omp_get_max_threads();
  const int shares = chunks >= 4 * threads ? 1
                                           : std::min(threads / std::gcd(threads, chunks),
                                                      divide_up(shape.out, kPanel));
#pragma omp parallel for
  for (int item = 0; item < chunks * shares; ++item) {
    convolve_tiles(shape, x, filters, item / shares * kTilesAtOnce, item % shares, shares, output);
  }
}

void output(const Shape& shape, const float* x, const float* filters, const float* bias,
            const float* residual, float* y) {
  const int64_t width = shape.in;
  const SpreadFilters spread(shape, [=](int in, int out, int tap) {
    return load_strided(filters + (out * 9 + tap) * width + in, 9 * width);
  });
  convolve_all(shape, x, spread, {bias, residual, y});
}

// It is a convolution too, with the filters turned round and their two sides swapped.
void input_gradient(const Shape& shape, const float* by_y, const float* filters, float* by_x) {
  const Shape reversed{shape.images, shape.height, shape.width, shape.out, shape.in};
  const int64_t width = shape.in;
  const SpreadFilters spread(reversed, [=](int in, int out, int tap) {
    return load(filters + (in * 9 + 8 - tap) * width + out);
  });
  convolve_all(reversed, by_y, spread, {nullptr, nullptr, by_x});
}

void filter_gradient(const Shape& shape, const float* by_y, const float* x, float* by_filters) {
  constexpr int kChunk = 64;
  const int tiles = tile_count(shape);
  // A spread tile holds its inputs and then its outputs.
  const int64_t tile_stride = (shape.in + shape.out) | kSkew;
  const int64_t stride = kChunk * tile_stride + kSkew;
  const int64_t sum_stride = int64_t{shape.out} * shape.in + kSkew;
  float* spread = for_tiles.get(kPositions * stride);
  float* sums = for_filters.get(kPositions * sum_stride);

#pragma omp parallel
  {
    for (int first = 0; first < tiles; first += kChunk) {
      const int count = std::min(kChunk, tiles - first);
#pragma omp for
      for (int i = 0; i < count; ++i) {
        float* tile = spread + i * tile_stride;
        spread_tile<6, spread_input>(shape, x, shape.in, first + i, tile, stride);
        spread_tile<4, spread_output>(shape, by_y, shape.out, first + i, tile + shape.in, stride);
      }
#pragma omp for
      for (int position = 0; position < kPositions; ++position) {
        const float* inputs = spread + position * stride;
        for (int in = 0; in < shape.in; in += kPanel) {
          const int columns = std::min(kPanel, shape.in - in);
          Product{inputs + shape.in, 1,
                  tile_stride,       inputs + in,
                  tile_stride,       sums + position * sum_stride + int64_t{in} * shape.out,
                  columns,           count,
                  first > 0}(shape.out, columns);
        }
      }
    }
#pragma omp for
    for (int in = 0; in < shape.in; in += kPanel) {
      const int columns = std::min(kPanel, shape.in - in);
      for (int out = 0; out < shape.out; ++out) {
        for (int lane = 0; lane < columns; lane += kPack) {
          const float* from = sums + int64_t{in} * shape.out + out * columns + lane;
          float* to = by_filters + int64_t{out} * 9 * shape.in + in + lane;
          transform<6, 3, gather_filter>(
              [&](int position) { return load(from + position * sum_stride); },
              [&](int tap, Floats values) { store(to + tap * shape.in, values); });
        }
      }
    }
  }
}

}  // namespace
}  // namespace shape::kernels::winograd

const shape::kernels::HostConvolution shape::kernels::kWinograd = {
    winograd::output, winograd::input_gradient, winograd::filter_gradient};
