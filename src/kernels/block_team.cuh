#pragma once

#include "kernels/floats.cuh"

// After Floats.
#include "kernels/image.hpp"

namespace shape::kernels {
namespace {

/// How a launch divides the channels and pixels of each example among blocks and threads.
struct SlabGeometry {
  int width;       ///< channels a block
  int pixel_step;  ///< pixels that a block reads at once
  bool is_staged;  ///< whether a block copies its slab of each input to shared memory

  SHAPE_PORTABLE int get_thread_count() const { return width / kPack * pixel_step; }
};

/// A thread block as GroupNorm's team. A thread has one pack of channels, at every few pixels.
/// Shared memory holds `total_count` packs of floats for each thread, and then the staged slabs.
class BlockTeam {
 public:
  __device__ BlockTeam(int pixel_count, SlabGeometry geometry, int total_count)
      : row(blockIdx.y),
        geometry_(geometry),
        totals_(static_cast<float*>(get_shared_memory())),
        slabs_(totals_ + total_count * blockDim.x * kPack),
        pixel_count_(pixel_count),
        slab_(blockIdx.x * geometry.width),
        channel_(slab_ + threadIdx.x % (geometry.width / kPack) * kPack),
        first_pixel_(threadIdx.x / (geometry.width / kPack)) {}

  /// The copy is asynchronous, so that all of a thread's loads are in flight at once. sum() waits
  /// for it, and ends with a barrier.
  template <typename T>
  __device__ Image<const T> stage(int index, const Image<const T>& image) const {
    if (!geometry_.is_staged) return image;
    const int width = geometry_.width;
    T* slab = static_cast<T*>(slabs_) + index * pixel_count_ * width - slab_;
    const Column<const T> source = image.get_column(channel_);
    for (int pixel = first_pixel_; pixel < pixel_count_; pixel += geometry_.pixel_step) {
      SHAPE_UNROLL
      for (int k = 0; k < kPack; k += 16 / sizeof(T)) {
        __pipeline_memcpy_async(slab + pixel * width + channel_ + k, source[pixel] + k, 16);
      }
    }
    __pipeline_commit();
    return {slab, width, slab_ + width};
  }

  template <typename T>
  __device__ Image<T> reuse(const Image<const T>& staged, const Image<T>& output) const {
    if (!geometry_.is_staged) return output;
    return {const_cast<T*>(staged.head), staged.head_stride, staged.split};
  }

  __device__ float& total(int which, int c) const {
    return totals_[which * static_cast<int>(blockDim.x) * kPack + c - slab_];
  }

  template <typename Visit>
  __device__ void for_pixels(const Visit& visit) const {
    const auto body = visit(channel_);
    __pipeline_wait_prior(0);
    const int step = geometry_.pixel_step;
    int pixel = first_pixel_;
    // Without a test between them, these pixels' loads are issued together.
    for (; pixel + (kUnrolledPixels - 1) * step < pixel_count_; pixel += kUnrolledPixels * step) {
      SHAPE_UNROLL
      for (int i = 0; i < kUnrolledPixels; ++i) body(pixel + i * step);
    }
    SHAPE_UNROLL_BY(1)
    for (; pixel < pixel_count_; pixel += step) body(pixel);
  }

  template <typename Function>
  __device__ void for_channels(const Function& function) const {
    for (int c = threadIdx.x; c < geometry_.width; c += blockDim.x) function(slab_ + c);
    __syncthreads();
  }

  template <int kCount, typename Visit>
  __device__ void sum(const Visit& visit) const {
    Floats local[kCount] = {};
    for_pixels([&](int c) { return [&local, body = visit(c)](int pixel) { body(pixel, local); }; });
    SHAPE_UNROLL
    for (int i = 0; i < kCount; ++i) store(&total(i, slab_ + threadIdx.x * kPack), local[i]);
    __syncthreads();
    const int width = geometry_.width;
    for (int i = threadIdx.x; i < kCount * width; i += blockDim.x) {
      float* column = &total(i / width, slab_ + i % width);
      float all = 0;
      SHAPE_UNROLL_BY(8)
      for (int part = 0; part < geometry_.pixel_step; ++part) all += column[part * width];
      *column = all;
    }
    __syncthreads();
  }

  int row;

 private:
  static constexpr int kUnrolledPixels = 2;

  SlabGeometry geometry_;
  float* totals_;
  void* slabs_;
  int pixel_count_;
  int slab_;  ///< its first channel
  int channel_;
  int first_pixel_;
};

}  // namespace
}  // namespace shape::kernels
