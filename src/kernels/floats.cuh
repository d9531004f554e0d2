#pragma once

#include <cstring>

#include "kernels/kernels.hpp"

// A GPU thread's pack of channels, in registers.
namespace shape::kernels {
namespace {

using Floats = Pack<float>;

template <typename Function>
__device__ inline Floats each(const Function& function) {
  Floats result;
  SHAPE_UNROLL
  for (int k = 0; k < kPack; ++k) result.values[k] = function(k);
  return result;
}

__device__ inline Floats splat(float value) {
  return each([&](int) { return value; });
}
__device__ inline Floats operator+(const Floats& a, const Floats& b) {
  return each([&](int k) { return a.values[k] + b.values[k]; });
}
__device__ inline Floats operator-(const Floats& a, const Floats& b) {
  return each([&](int k) { return a.values[k] - b.values[k]; });
}
__device__ inline Floats operator*(const Floats& a, const Floats& b) {
  return each([&](int k) { return a.values[k] * b.values[k]; });
}
__device__ inline Floats sigmoid(const Floats& z) {
  return each([&](int k) { return __fdividef(1, 1 + __expf(-z.values[k])); });
}

__device__ inline float sum_of(const Floats& floats) {
  float total = 0;
  SHAPE_UNROLL
  for (const float value : floats.values) total += value;
  return total;
}

template <typename T>
__device__ inline Floats to_floats(const Pack<T>& pack) {
  return each([&](int k) { return static_cast<float>(pack.values[k]); });
}

template <typename T>
__device__ inline Floats load(const T* from) {
  const Pack<T> pack = *static_cast<const Pack<T>*>(__builtin_assume_aligned(from, 16));
  return to_floats(pack);
}

/// For memory that the kernel never writes, whose loads may therefore pass its stores.
template <typename T>
__device__ inline Floats load_read_only(const T* from) {
  uint4 words[sizeof(Pack<T>) / sizeof(uint4)];
  const auto* source = static_cast<const uint4*>(__builtin_assume_aligned(from, 16));
  SHAPE_UNROLL
  for (uint4& word : words) word = __ldg(source++);
  Pack<T> pack;
  memcpy(static_cast<void*>(&pack), words, sizeof pack);
  return to_floats(pack);
}

template <typename T>
__device__ inline void store(T* to, const Floats& floats) {
  Pack<T> pack;
  SHAPE_UNROLL
  for (int k = 0; k < kPack; ++k) pack.values[k] = static_cast<T>(floats.values[k]);
  *static_cast<Pack<T>*>(__builtin_assume_aligned(to, 16)) = pack;
}

}  // namespace
}  // namespace shape::kernels
