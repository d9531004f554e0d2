#pragma once

#include <algorithm>
#include <type_traits>

#include "kernels/slab_geometry.cuh"
#include "kernels/token_team.cuh"

// After Floats.
#include "kernels/add_bias.hpp"
#include "kernels/group_norm.hpp"

// Whoever includes this supplies CUDA's built-in names, `launch(kernel, grid, threads, stream,
// arguments...)`, `get_shared_memory()` and `get_shared_memory_limit()`: kernels.cu for a GPU, and
// the tests for the host.
namespace shape::kernels {
namespace {

constexpr int kThreads = 256;

inline dim3 grid_for(int64_t count) {
  return dim3(static_cast<unsigned>((count + kThreads - 1) / kThreads));
}

__device__ inline int64_t thread_index() { return int64_t{blockIdx.x} * blockDim.x + threadIdx.x; }

template <typename Work>
__global__ void for_each_index(const Work work, int64_t count) {
  if (thread_index() < count) work(thread_index());
}

template <typename T>
__global__ void update_weights(const ApplyUpdate work, int64_t count, T* working) {
  const UpdatePlan plan = *work.plan;
  if (plan.skip || thread_index() >= count) return;
  const float weight = work(thread_index(), plan);
  if constexpr (!std::is_same_v<T, float>) working[thread_index()] = static_cast<T>(weight);
}

template <typename T>
__global__ void add_bias_to_packs(const AddBias work) {
  if (thread_index() < work.count / kPack) add_bias<T>(work, thread_index());
}

template <typename T, typename Work>
__global__ void __launch_bounds__(kMaxSlabThreads<Work>)
    normalise_slab(const Work work, const SlabGeometry geometry) {
  normalise<T>(work, BlockTeam(work.pixels, geometry, Work::kTotals));
}

template <typename T>
__global__ void __launch_bounds__(kMaxSlabThreads<SumPixels>)
    sum_slab(const SumPixels work, const SlabGeometry geometry) {
  sum_pixels<T>(work, BlockTeam(work.pixels, geometry, 1));
}

/// Some of GatherGradients' sources, passed by value so that a graph can capture them.
struct GatherTable {
  static constexpr int kCapacity = 128;
  static constexpr int kCopiesPerThread = 8;

  /// A thread copies several values, or sums the rows of one.
  SHAPE_PORTABLE static int get_tile_size(const GatherGradients::Source& source) {
    return source.row_count == 1 ? kCopiesPerThread * kThreads : kThreads;
  }

  GatherGradients::Source sources[kCapacity];
  int first_blocks[kCapacity + 1];
  int count;
};

template <typename T>
__global__ void gather_tiles(const __grid_constant__ GatherTable table, float* destination,
                             bool accumulates) {
  const int block = blockIdx.x;
  int index = 0;
  for (int step = GatherTable::kCapacity / 2; step > 0; step /= 2) {
    if (index + step < table.count && table.first_blocks[index + step] <= block) index += step;
  }
  const GatherGradients::Source source = table.sources[index];
  const int first =
      (block - table.first_blocks[index]) * GatherTable::get_tile_size(source) + threadIdx.x;
  const auto write = [&](int i, float value) {
    float& total = destination[source.offset + i];
    total = accumulates ? total + value : value;
  };
  if (source.row_count > 1) {
    if (first < source.size) write(first, source.sum_rows<T>(first));
    return;
  }
  T values[GatherTable::kCopiesPerThread] = {};
  SHAPE_UNROLL
  for (int k = 0; k < GatherTable::kCopiesPerThread; ++k) {
    const int i = first + k * kThreads;
    if (i < source.size) values[k] = static_cast<const T*>(source.partials)[i];
  }
  SHAPE_UNROLL
  for (int k = 0; k < GatherTable::kCopiesPerThread; ++k) {
    if (const int i = first + k * kThreads; i < source.size)
      write(i, static_cast<float>(values[k]));
  }
}

template <typename T, typename Work>
__global__ void __launch_bounds__(TokenTeam::kThreads) join_tokens(const Work work) {
  __shared__ float parts[TokenTeam::kThreads];
  join_stretch<T>(work, TokenTeam(work, parts));
}

template <typename T>
__global__ void gelu_of_packs(const Gelu work) {
  if (thread_index() < work.count / kPack) gelu<T>(work, thread_index());
}

template <typename Function>
void with_type(Scalar scalar, const Function& function) {
  if (scalar == Scalar::float32) function(float{});
  if (scalar == Scalar::bf16) function(__nv_bfloat16{});
  if (scalar == Scalar::fp16) function(__half{});
}

template <typename T, typename Work>
void launch_norm(const Work& work, void* stream) {
  const SlabGeometry geometry = choose_geometry<T>(work);
  launch(normalise_slab<T, Work>, dim3(work.channels / geometry.width, work.rows),
         {geometry.get_thread_count(), get_shared_bytes<T>(work, geometry)}, stream, work,
         geometry);
}

template <typename Work>
void launch_join(const Work& work, void* stream) {
  with_type(work.scalar, [&](auto zero) {
    launch(join_tokens<decltype(zero), Work>, dim3(work.rows * work.stretches()),
           TokenTeam::kThreads, stream, work);
  });
}

class Launchers final : public Kernels, TokenKernels {
 public:
  void for_each(const Elementwise& work, int64_t count, void* stream) const override {
    std::visit(
        [&](auto typed) {
          launch(for_each_index<decltype(typed)>, grid_for(count), kThreads, stream, typed, count);
        },
        work);
  }

  void update(const ApplyUpdate& work, int64_t count, void* working, Scalar scalar,
              void* stream) const override {
    with_type(scalar, [&](auto zero) {
      using T = decltype(zero);
      launch(update_weights<T>, grid_for(count), kThreads, stream, work, count,
             static_cast<T*>(working));
    });
  }

  void group_norm(const GroupNormForward& work, void* stream) const override {
    with_type(work.scalar, [&](auto zero) { launch_norm<decltype(zero)>(work, stream); });
  }

  void group_norm(const GroupNormBackward& work, void* stream) const override {
    with_type(work.scalar, [&](auto zero) { launch_norm<decltype(zero)>(work, stream); });
  }

  void group_norm(const GroupNormTangent& work, void* stream) const override {
    launch_norm<float>(work, stream);
  }

  void add_bias(const AddBias& work, void* stream) const override {
    with_type(work.scalar, [&](auto zero) {
      launch(add_bias_to_packs<decltype(zero)>, grid_for(work.count / kPack), kThreads, stream,
             work);
    });
  }

  void sum_pixels(const SumPixels& work, void* stream) const override {
    const SlabGeometry geometry = choose_blocks(work, /*group_size=*/1, /*pixels_per_thread=*/16);
    const int threads = geometry.get_thread_count();
    with_type(work.scalar, [&](auto zero) {
      launch(sum_slab<decltype(zero)>, dim3(work.channels / geometry.width, work.rows),
             {threads, threads * int{sizeof(Floats)}}, stream, work, geometry);
    });
  }

  void gather_gradients(const GatherGradients& work, void* stream) const override {
    for (auto source = work.sources.begin(); source != work.sources.end();) {
      GatherTable table{};
      for (; source != work.sources.end() && table.count < GatherTable::kCapacity; ++source) {
        const int tile_size = GatherTable::get_tile_size(*source);
        table.sources[table.count] = *source;
        table.first_blocks[table.count + 1] =
            table.first_blocks[table.count] + (source->size + tile_size - 1) / tile_size;
        ++table.count;
      }
      with_type(work.scalar, [&](auto zero) {
        launch(gather_tiles<decltype(zero)>, dim3(table.first_blocks[table.count]), kThreads,
               stream, table, work.destination, work.accumulates);
      });
    }
  }

  const TokenKernels* for_tokens() const override { return this; }
  void run(const JoinForward& work, void* stream) const override { launch_join(work, stream); }
  void run(const JoinBackward& work, void* stream) const override { launch_join(work, stream); }

  void run(const Gelu& work, void* stream) const override {
    with_type(work.scalar, [&](auto zero) {
      launch(gelu_of_packs<decltype(zero)>, grid_for(work.count / kPack), kThreads, stream, work);
    });
  }
};

}  // namespace
}  // namespace shape::kernels
