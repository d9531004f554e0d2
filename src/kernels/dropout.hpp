#pragma once

#include <cstdint>

#include "base/random.hpp"

namespace shape::kernels {

/// Channels that one thread handles at once: 16 bytes of bf16, and one call of Philox.
inline constexpr int kPack = 8;

template <typename T>
struct alignas(16) Pack {
  T values[kPack];
};

/// The dropout mask of one row.
struct DropoutMask {
  RandomKey key;
  uint32_t threshold = 0;  ///< of 16 random bits, below which a value is dropped
  float scale = 1;

  /// 0 or `scale` for each value of the `pack`th pack, in H × W × C order.
  SHAPE_PORTABLE Pack<float> get_factors(uint32_t pack) const {
    const Four<uint32_t> bits = key.bits(pack);
    Pack<float> result;
    SHAPE_UNROLL
    for (int k = 0; k < kPack; ++k) {
      const uint32_t draw = bits[k / 2] >> (k % 2 * 16) & 0xFFFF;
      result.values[k] = draw < threshold ? 0 : scale;
    }
    return result;
  }
};

/// A dropout mask as a function of its address, so that the backward pass need not store it.
struct Dropout {
  float probability = 0;
  uint32_t seed = 0;
  const uint32_t* step = nullptr;
  uint32_t first = 0;  ///< the place of row 0 in the global batch
  uint32_t layer = 0;

  SHAPE_PORTABLE DropoutMask get_mask(uint32_t row) const {
    return {{seed, Purpose::dropout, *step, first + row, layer},
            static_cast<uint32_t>(probability * 65536),
            1 / (1 - probability)};
  }
};

/// Writes the mask out, for the unfused GroupNorm.
struct FillDropout {
  Dropout dropout;
  int packs;  ///< of one row
  Pack<float>* mask;

  SHAPE_PORTABLE void operator()(int64_t i) const {
    mask[i] = dropout.get_mask(i / packs).get_factors(i % packs);
  }
};

}  // namespace shape::kernels
