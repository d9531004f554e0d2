#pragma once

#include "kernels/kernels.hpp"

// Views of one example of an NHWC batch, and its sum over the pixels.
namespace shape::kernels {
namespace {

/// The channels from one on, at each pixel.
template <typename T>
struct Column {
  SHAPE_KERNEL T* operator[](int pixel) const { return data + pixel * stride; }

  T* data;
  int stride;
};

/// Pixels × channels values. The channels from `split` on are in a second tensor.
template <typename T>
struct Image {
  SHAPE_KERNEL Column<T> get_column(int c) const {
    return c < split ? Column<T>{head + c, head_stride}
                     : Column<T>{tail + (c - split), tail_stride};
  }

  T* head;
  int head_stride;
  int split;
  T* tail = nullptr;
  int tail_stride = 0;
};

/// Example `row` of a batch that has the `pixels` and `channels` of `work`.
template <typename T, typename Work, typename Memory>
SHAPE_KERNEL Image<T> get_image(const Work& work, int row, Memory* head, Memory* tail = nullptr,
                                int tail_channels = 0) {
  const int split = work.channels - tail_channels;
  const int64_t first_pixel = int64_t{row} * work.pixels;
  return {static_cast<T*>(head) + first_pixel * split, split, split,
          static_cast<T*>(tail) + first_pixel * tail_channels, tail_channels};
}

/// The team is that of group_norm.hpp.
template <typename T, typename Team>
SHAPE_KERNEL void sum_pixels(const SumPixels& work, const Team& team) {
  team.template sum<1>([&](int c) {
    return [x = get_image<const T>(work, team.row, work.x).get_column(c)](
               int pixel, Floats* totals) { totals[0] = totals[0] + load(x[pixel]); };
  });
  T* sums = static_cast<T*>(work.sums) + int64_t{team.row} * work.channels;
  team.for_channels([&](int c) { sums[c] = static_cast<T>(team.total(0, c)); });
}

}  // namespace
}  // namespace shape::kernels
