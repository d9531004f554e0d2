#pragma once

#include "kernels/floats.cuh"

// After Floats.
#include "kernels/tokens.hpp"

namespace shape::kernels {
namespace {

/// A thread block as the team of a stretch of tokens.
class TokenTeam : public Stretch {
 public:
  static constexpr int kLanes = 8;  ///< threads that share a token
  static constexpr int kThreads = kLanes * Join::kStretch;

  /// `parts` is shared memory: a float for each thread.
  __device__ TokenTeam(const Join& join, float* parts) : Stretch(join, blockIdx.x), parts_(parts) {}

  template <typename Of, typename Keep>
  __device__ void mean(const Of& of, const Keep& keep) const {
    const int64_t token = first + threadIdx.x / kLanes;
    const int lane = threadIdx.x % kLanes;
    Floats mine = splat(0);
    for (int c = lane * kPack; token < end && c < channels; c += kLanes * kPack)
      mine = mine + of(token, c);
    parts_[threadIdx.x] = sum_of(mine);
    __syncthreads();
    if (token < end && lane == 0) {
      float total = 0;
      for (int other = 0; other < kLanes; ++other) total += parts_[threadIdx.x + other];
      keep(token, total / channels);
    }
    __syncthreads();
  }

  template <typename Function>
  __device__ void for_packs(const Function& function) const {
    for (int c = threadIdx.x * kPack; c < channels; c += kThreads * kPack) function(c);
  }

 private:
  float* parts_;
};

}  // namespace
}  // namespace shape::kernels
