#pragma once

#include <cmath>
#include <cstdint>

#include "base/portable.hpp"

namespace shape {

/// What a random number is for. Stored runs depend on these values: add to the end only.
enum class Purpose : uint32_t {
  weights,
  data_order,
  example,
  noise,
  dropout,
  sampling,
  split,
  builtin_data,
  features,
  validation,
  sobol,
  acquisition,
  subsets,
  spectrum,
};

template <typename T>
struct Four {
  T values[4];
  SHAPE_PORTABLE T operator[](int i) const { return values[i]; }
};

/// Philox4x32-10 (Salmon et al., 2011): 128 random bits as a pure function of a key and a counter.
SHAPE_PORTABLE Four<uint32_t> philox(uint32_t key0, uint32_t key1, Four<uint32_t> counter) {
  SHAPE_UNROLL
  for (int round = 0; round < 10; ++round) {
    const uint64_t first = uint64_t{0xD2511F53} * counter[0];
    const uint64_t second = uint64_t{0xCD9E8D57} * counter[2];
    counter = {
        {static_cast<uint32_t>(second >> 32) ^ counter[1] ^ key0, static_cast<uint32_t>(second),
         static_cast<uint32_t>(first >> 32) ^ counter[3] ^ key1, static_cast<uint32_t>(first)}};
    key0 += 0x9E3779B9;
    key1 += 0xBB67AE85;
  }
  return counter;
}

/// Maps random bits into (0, 1), ends excluded.
SHAPE_PORTABLE float to_uniform(uint32_t bits) {
  return (static_cast<float>(bits >> 9) + 0.5F) * 0x1p-23F;
}

/// Random numbers addressed by what they are for, with no state to save or to share out:
/// any rank, lane or resumed job that asks for the same address gets the same numbers.
struct RandomKey {
  uint32_t seed = 0;
  Purpose purpose{};
  uint32_t step = 0;
  uint32_t example = 0;  ///< index in the global batch
  uint32_t layer = 0;

  /// The `block`th four words at this address.
  SHAPE_PORTABLE Four<uint32_t> bits(uint32_t block) const {
    return philox(seed, static_cast<uint32_t>(purpose), {{block, example, step, layer}});
  }

  SHAPE_PORTABLE Four<float> uniforms(uint32_t block) const {
    const Four<uint32_t> words = bits(block);
    return {
        {to_uniform(words[0]), to_uniform(words[1]), to_uniform(words[2]), to_uniform(words[3])}};
  }

  /// Standard normal values, by Box and Muller's transform.
  SHAPE_PORTABLE Four<float> normals(uint32_t block) const {
    constexpr float kTurn = 6.283185307179586F;
    const Four<float> u = uniforms(block);
    const float first = sqrtf(-2 * logf(u[0]));
    const float second = sqrtf(-2 * logf(u[2]));
    return {{first * cosf(kTurn * u[1]), first * sinf(kTurn * u[1]), second * cosf(kTurn * u[3]),
             second * sinf(kTurn * u[3])}};
  }

  /// Where a random permutation of [0, count) sends `index`. It is a Feistel network over the
  /// next power of four, applied until it lands in range, so it needs no table.
  SHAPE_PORTABLE uint32_t permute(uint32_t index, uint32_t count) const {
    int half = 1;
    while ((uint64_t{1} << (2 * half)) < count) ++half;
    const uint32_t mask = (1U << half) - 1;
    do {
      uint32_t left = index >> half;
      uint32_t right = index & mask;
      for (uint32_t round = 0; round < 6; ++round) {
        const uint32_t mixed = left ^ (bits(right << 3 | round)[0] & mask);
        left = right;
        right = mixed;
      }
      index = left << half | right;
    } while (index >= count);
    return index;
  }
};

/// The numbers at one address in sequence, for host code that draws them one by one.
class RandomStream {
 public:
  explicit RandomStream(RandomKey key) : key_(key) {}

  uint32_t bits() { return key_.bits(block_++)[0]; }
  float uniform() { return to_uniform(bits()); }
  float normal() { return key_.normals(block_++)[0]; }

 private:
  RandomKey key_;
  uint32_t block_ = 0;
};

}  // namespace shape
