#pragma once

#include "kernels/kernels.hpp"

// A transformer's work between its products, written once for GPUs and CPUs.
//
// Whoever includes this supplies `Floats`, and a team that takes one `Stretch` of tokens:
//   mean(of, keep)  calls keep(token, m) for each token, where m is the mean over its channels of
//                   the packs of(token, c); afterwards all see what either wrote
//   for_packs(f)    calls f(c) with the first channel of each pack
namespace shape::kernels {
namespace {

/// Up to Join::kStretch of one example's tokens, which are numbered through the whole batch.
struct Stretch {
  SHAPE_KERNEL Stretch(const Join& join, int64_t index)
      : index(index),
        row(index / join.stretches()),
        first(row * join.tokens + index % join.stretches() * Join::kStretch),
        end(first + Join::kStretch < (row + 1) * join.tokens ? first + Join::kStretch
                                                             : (row + 1) * join.tokens),
        channels(join.channels) {}

  template <typename T>
  SHAPE_KERNEL Floats read(const void* tokens, int64_t token, int c) const {
    return load(static_cast<const T*>(tokens) + token * channels + c);
  }
  template <typename T>
  SHAPE_KERNEL Floats read(const PerExample& rows, int c) const {
    return load(static_cast<const T*>(rows.values) + row * rows.stride + c);
  }
  template <typename T>
  SHAPE_KERNEL void write(void* tokens, int64_t token, int c, Floats values) const {
    store(static_cast<T*>(tokens) + token * channels + c, values);
  }

  int64_t index;
  int64_t row;
  int64_t first;
  int64_t end;
  int channels;
};

template <typename T>
SHAPE_KERNEL Floats centred(const Join& join, const Stretch& at, int64_t token, int c) {
  return at.read<T>(join.stream, token, c) - splat(join.moments[token].mean);
}

template <typename T>
SHAPE_KERNEL Floats normalised(const Join& join, const Stretch& at, int64_t token, int c) {
  return centred<T>(join, at, token, c) * splat(join.moments[token].inverse_deviation);
}

template <typename T, typename Team>
SHAPE_KERNEL void join_stretch(const JoinForward& join, const Team& team) {
  const Stretch& at = team;
  team.mean(
      [&](int64_t token, int c) {
        const Floats sum = at.read<T>(join.x, token, c) +
                           at.read<T>(join.gate, c) * at.read<T>(join.branch, token, c);
        at.write<T>(join.stream, token, c, sum);
        return sum;
      },
      [&](int64_t token, float mean) { join.moments[token].mean = mean; });
  team.mean(
      [&](int64_t token, int c) {
        const Floats deviation = centred<T>(join, at, token, c);
        return deviation * deviation;
      },
      [&](int64_t token, float variance) {
        join.moments[token].inverse_deviation = 1 / sqrtf(variance + Join::kEpsilon);
      });
  team.for_packs([&](int c) {
    const Floats gain = splat(1) + at.read<T>(join.scale, c);
    const Floats shift = at.read<T>(join.shift, c);
    for (int64_t token = at.first; token < at.end; ++token)
      at.write<T>(join.y, token, c, normalised<T>(join, at, token, c) * gain + shift);
  });
}

template <typename T, typename Team>
SHAPE_KERNEL void join_stretch(const JoinBackward& join, const Team& team) {
  const Stretch& at = team;
  const auto by_normalised = [&](int64_t token, int c) {
    return at.read<T>(join.y_gradient, token, c) * (splat(1) + at.read<T>(join.scale, c));
  };
  // Normalising takes two parts out of a gradient: its mean, and its part along the values.
  team.mean(by_normalised, [&](int64_t token, float mean) { join.moments[token].level = mean; });
  team.mean([&](int64_t token,
                int c) { return by_normalised(token, c) * normalised<T>(join, at, token, c); },
            [&](int64_t token, float mean) { join.moments[token].along = mean; });

  team.for_packs([&](int c) {
    const Floats gate = at.read<T>(join.gate, c);
    const Floats gain = splat(1) + at.read<T>(join.scale, c);
    Floats by_gate = splat(0);
    Floats by_shift = splat(0);
    Floats by_scale = splat(0);
    for (int64_t token = at.first; token < at.end; ++token) {
      const Join::Moments moments = join.moments[token];
      const Floats n = normalised<T>(join, at, token, c);
      const Floats by_y = at.read<T>(join.y_gradient, token, c);
      const Floats by_x = at.read<T>(join.stream_gradient, token, c) +
                          splat(moments.inverse_deviation) *
                              (by_y * gain - splat(moments.level) - splat(moments.along) * n);
      by_gate = by_gate + by_x * at.read<T>(join.branch, token, c);
      by_shift = by_shift + by_y;
      by_scale = by_scale + by_y * n;
      at.write<T>(join.x_gradient, token, c, by_x);
      at.write<T>(join.branch_gradient, token, c, by_x * gate);
    }
    at.write<float>(join.sums, 3 * at.index, c, by_gate);
    at.write<float>(join.sums, 3 * at.index + 1, c, by_shift);
    at.write<float>(join.sums, 3 * at.index + 2, c, by_scale);
  });
}

/// (1 + tanh u) / 2 is the sigmoid of 2u.
template <typename T>
SHAPE_KERNEL void gelu(const Gelu& work, int64_t pack) {
  constexpr float kLinear = 1.5957691216F;  // 2·√(2 / π)
  constexpr float kCubic = 0.044715F * kLinear;
  const int64_t at = pack * kPack;
  const Floats x = load(static_cast<const T*>(work.x) + at);
  const Floats gate = sigmoid(x * (splat(kLinear) + splat(kCubic) * x * x));
  T* result = static_cast<T*>(work.result) + at;
  if (!work.y_gradient) return store(result, x * gate);
  const Floats slope =
      gate + x * gate * (splat(1) - gate) * (splat(kLinear) + splat(3 * kCubic) * x * x);
  store(result, slope * load(static_cast<const T*>(work.y_gradient) + at));
}

}  // namespace
}  // namespace shape::kernels
