#pragma once

#include <algorithm>
#include <type_traits>

#include "kernels/block_team.cuh"

// Chooses the blocks of a GroupNorm or SumPixels launch.
namespace shape::kernels {
namespace {

/// The second derivative needs more than 128 registers a thread.
template <typename Work>
constexpr int kMaxSlabThreads = std::is_same_v<Work, GroupNormTangent> ? 256 : 512;

template <typename Work>
constexpr int kStagedInputs = std::is_same_v<Work, GroupNormForward>    ? 1
                              : std::is_same_v<Work, GroupNormBackward> ? 2
                                                                        : 0;

/// The narrowest slab of whole groups and whole packs that has `min_width` channels. If that is too
/// wide for a block, the widest narrower one.
inline int get_slab_width(int channels, int group_size, int min_width) {
  int narrower = 0;
  for (int width = group_size; width <= std::min(channels, GroupNorm::kMaxChannels);
       width += group_size) {
    if (width % kPack != 0 || channels % width != 0) continue;
    if (width >= min_width) return width;
    narrower = width;
  }
  return narrower;
}

template <typename T, typename Work>
int get_shared_bytes(const Work& work, const SlabGeometry& geometry) {
  const int64_t slabs = int64_t{kStagedInputs<Work>} * work.pixels * geometry.width * sizeof(T);
  const int64_t totals = Work::kTotals * geometry.get_thread_count() * sizeof(Floats);
  return static_cast<int>(std::min<int64_t>(totals + (geometry.is_staged ? slabs : 0), INT32_MAX));
}

/// The constants are fitted to timings of the default networks' shapes on an H200. On average, the
/// result is within 4% of the fastest geometry for each shape.
template <typename Work>
SlabGeometry choose_blocks(const Work& work, int group_size, int pixels_per_thread) {
  constexpr int kMinBlockThreads = 64;
  constexpr int kMinGridThreads = 1 << 16;
  // A block has a fixed cost, so small images get wide slabs.
  const int width =
      get_slab_width(work.channels, group_size, std::clamp(4096 / work.pixels, 32, 128));
  const int pack_count = width / kPack;
  const int block_count = work.rows * (work.channels / width);
  const int64_t thread_count =
      std::max<int64_t>({int64_t{work.pixels} * pack_count / pixels_per_thread, kMinBlockThreads,
                         kMinGridThreads / block_count});
  const auto pixel_step =
      static_cast<int>(std::min<int64_t>(thread_count, kMaxSlabThreads<Work>) / pack_count);
  return {width, std::max(std::min(pixel_step, work.pixels / 2), 1), false};
}

template <typename T, typename Work>
SlabGeometry choose_geometry(const Work& work) {
  const SlabGeometry geometry = choose_blocks(work, work.channels / work.groups,
                                              std::is_same_v<Work, GroupNormForward> ? 16 : 8);
  const SlabGeometry staged{geometry.width, geometry.pixel_step, true};
  return get_shared_bytes<T>(work, staged) <= get_shared_memory_limit() ? staged : geometry;
}

}  // namespace
}  // namespace shape::kernels
