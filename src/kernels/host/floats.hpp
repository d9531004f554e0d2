#pragma once

#include <cstdint>
#include <cstring>

#include "kernels/dropout.hpp"

// A pack of channels in one of the CPU's vector registers.
namespace shape::kernels {
namespace {

using Floats [[gnu::vector_size(kPack * sizeof(float))]] = float;

inline Floats splat(float value) { return value - Floats{}; }

inline Floats load(const float* from) {
  Floats values;
  std::memcpy(&values, from, sizeof values);
  return values;
}

inline Floats load_read_only(const float* from) { return load(from); }

inline Floats load_strided(const float* from, int64_t stride) {
  if (stride == 1) return load(from);
  Floats values;
  for (int k = 0; k < kPack; ++k) values[k] = from[k * stride];
  return values;
}

inline void store(float* to, Floats values) { std::memcpy(to, &values, sizeof values); }

inline float sum_of(Floats f) {
  return f[0] + f[1] + (f[2] + f[3]) + (f[4] + f[5] + (f[6] + f[7]));
}

/// Within two roundings, for arguments whose results are normal numbers. NaN stays NaN.
inline Floats exponential(Floats x) {
  using Ints [[gnu::vector_size(sizeof(Floats))]] = uint32_t;
  x = x > 87 ? splat(87) : x;
  x = x < -87 ? splat(-87) : x;
  // Adding 1.5 · 2²³ rounds to a whole number, and leaves that in the lowest bits.
  const Floats shifted = x * 1.44269504F + 0x1.8p23F;
  const Floats twos = shifted - 0x1.8p23F;
  const Floats rest = x - twos * 0.693359375F + twos * 2.12194440e-4F;  // ln 2 in two parts
  Floats series = splat(1.F / 5040);
  for (const float term : {1.F / 720, 1.F / 120, 1.F / 24, 1.F / 6, 0.5F, 1.F, 1.F}) {
    series = series * rest + term;
  }
  return series * __builtin_bit_cast(Floats, (__builtin_bit_cast(Ints, shifted) + 127) << 23);
}

inline Floats sigmoid(Floats z) { return 1 / (1 + exponential(-z)); }

}  // namespace
}  // namespace shape::kernels
