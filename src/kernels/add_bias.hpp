#pragma once

#include "kernels/kernels.hpp"

// Whoever includes this supplies `Floats`.
namespace shape::kernels {
namespace {

template <typename T>
SHAPE_KERNEL void add_bias(const AddBias& work, int64_t pack) {
  const int64_t at = pack * kPack;
  T* y = static_cast<T*>(work.y) + at;
  // A 32-bit remainder is several times cheaper on a GPU, and no tensor has 2³² packs.
  const uint32_t channel = static_cast<uint32_t>(pack) % (work.channels / kPack) * kPack;
  const Floats biased = load(y) + load(static_cast<const T*>(work.bias) + channel);
  store(y, work.residual ? biased + load(static_cast<const T*>(work.residual) + at) : biased);
}

}  // namespace
}  // namespace shape::kernels
