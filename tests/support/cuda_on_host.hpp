#pragma once

#include <ucontext.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <stdexcept>
#include <utility>
#include <vector>

#include <c10/util/BFloat16.h>
#include <c10/util/Half.h>

#include "kernels/block.hpp"

// Enough of CUDA to run the kernels' own source on the host. A block's threads are coroutines, and
// each runs alone from one barrier to the next. Blocks alternate the order of their threads, so a
// missing barrier gives a wrong answer in one order or the other.

// NOLINTBEGIN(clang-diagnostic-reserved-*, readability-identifier-naming)
#define __global__
#define __device__
#define __shared__ static
#define __launch_bounds__(threads)
#define __grid_constant__
#define __ldg(address) (*(address))
#define __pipeline_memcpy_async shape::kernels::start_copy
#define __pipeline_commit()
#define __pipeline_wait_prior(count) shape::kernels::finish_copies()
#define __expf std::exp
#define __fdividef(a, b) ((a) / (b))
#define __builtin_assume_aligned shape::kernels::require_aligned
#define __syncthreads shape::kernels::barrier

using __nv_bfloat16 = c10::BFloat16;
using __half = c10::Half;

struct [[gnu::may_alias]] uint4 {
  unsigned words[4];
};
struct dim3 {
  unsigned x = 1;
  unsigned y = 1;
};
inline dim3 threadIdx, blockIdx, blockDim, gridDim;
// NOLINTEND(clang-diagnostic-reserved-*, readability-identifier-naming)

namespace shape::kernels {

/// A GPU faults on a pack that is not aligned.
inline void* require_aligned(const void* address, size_t bytes) {
  if (reinterpret_cast<uintptr_t>(address) % bytes != 0) std::abort();
  return const_cast<void*>(address);
}

struct Fiber {
  ucontext_t context{};
  std::vector<char> stack = std::vector<char>(64 << 10);
  std::vector<std::function<void()>> pending_copies;
  bool finished = false;
};
inline std::vector<Fiber> fibers;
inline ucontext_t scheduler;
inline std::function<void()> kernel_body;

/// Each block starts with NaN in its shared memory.
inline std::vector<std::byte> shared_memory;
inline void* get_shared_memory() { return shared_memory.data(); }
/// Turing's, with which the tests' shapes take both the staged and the direct path.
inline int get_shared_memory_limit() { return 64 << 10; }

/// An asynchronous copy happens only when its thread waits for it.
inline void start_copy(void* destination, const void* source, size_t bytes) {
  const auto offset =
      static_cast<size_t>(static_cast<std::byte*>(destination) - shared_memory.data());
  if (offset + bytes > shared_memory.size()) std::abort();
  fibers[threadIdx.x].pending_copies.emplace_back([=] {
    std::memcpy(require_aligned(destination, bytes), require_aligned(source, bytes), bytes);
  });
}

inline void finish_copies() {
  for (const auto& copy : std::exchange(fibers[threadIdx.x].pending_copies, {})) copy();
}

inline void barrier() { swapcontext(&fibers[threadIdx.x].context, &scheduler); }

inline void start_fiber(Fiber& fiber) {
  getcontext(&fiber.context);
  fiber.context.uc_stack = {.ss_sp = fiber.stack.data(), .ss_size = fiber.stack.size()};
  fiber.context.uc_link = &scheduler;
  fiber.finished = false;
  makecontext(
      &fiber.context,
      [] {
        kernel_body();
        fibers[threadIdx.x].finished = true;
      },
      0);
}

inline void run_block(unsigned threads, bool backwards) {
  std::ranges::fill(shared_memory, std::byte{0xFF});
  std::for_each_n(fibers.begin(), threads, start_fiber);
  for (unsigned finished = 0; finished < threads;) {
    for (unsigned i = 0; i < threads; ++i) {
      threadIdx.x = backwards ? threads - 1 - i : i;
      swapcontext(&scheduler, &fibers[threadIdx.x].context);
      finished += fibers[threadIdx.x].finished ? 1 : 0;
    }
    if (finished % threads != 0) throw std::logic_error("only some threads reached a barrier");
  }
}

template <typename... Arguments>
void launch(void (*kernel)(Arguments...), dim3 grid, Block block, void* /*stream*/,
            Arguments... arguments) {
  const int threads = block.thread_count;
  if (grid.x < 1 || grid.y < 1 || grid.y > 65535 || threads < 1 || threads > 1024 ||
      block.shared_bytes > get_shared_memory_limit()) {
    throw std::logic_error("CUDA would refuse this launch");
  }
  shared_memory.resize(block.shared_bytes);
  gridDim = grid;
  blockDim.x = threads;
  fibers.resize(std::max<size_t>(fibers.size(), threads));
  kernel_body = [&] { kernel(arguments...); };
  for (blockIdx.y = 0; blockIdx.y < grid.y; ++blockIdx.y) {
    for (blockIdx.x = 0; blockIdx.x < grid.x; ++blockIdx.x) {
      run_block(threads, (blockIdx.x + blockIdx.y) % 2 == 1);
    }
  }
}

}  // namespace shape::kernels
