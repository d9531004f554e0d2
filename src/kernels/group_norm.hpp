#pragma once

#include "kernels/image.hpp"

// GroupNorm in NHWC and its first two derivatives, written once for GPUs and CPUs. A `team` takes
// one example and a slab of whole groups. It sums over the pixels by channel, combines channels
// into groups, and reads the pixels again, now from shared memory or the cache. No atomics are
// used, so results repeat exactly.
//
// Whoever includes this supplies `Floats`, a pack of channels with its arithmetic, and a team:
//   stage(i, image)    the ith input, which the team may have copied to faster memory
//   reuse(staged, to)  memory that may be overwritten: that copy if there is one, and else `to`
//   sum<N>(visit)      visit(c) sets up for the pack at channel c, and returns what is called with
//                      each pixel's index and N running totals
//   total(i, c)        the ith of those totals, over all pixels
//   for_channels(f)    calls f(c) for the slab's channels; afterwards all see what it wrote
//   for_pixels(visit)  as sum, without totals
namespace shape::kernels {
namespace {

/// Numbers for each of an example's channels.
template <typename T>
struct PerChannel {
  SHAPE_KERNEL T* operator[](int which) const { return first + which * channels; }

  T* first;
  int channels;
};

template <typename T, typename Memory>
SHAPE_KERNEL PerChannel<T> per_channel(const GroupNorm& norm, Memory* all, int row, int count) {
  return {static_cast<T*>(all) + int64_t{row} * count * norm.channels, norm.channels};
}

/// A row's gains and then its biases, or their changes.
template <typename T>
SHAPE_KERNEL const T* affine_of(const GroupNorm& norm, const void* all, int row) {
  return static_cast<const T*>(all) + row * norm.affine_stride;
}

/// The mean of `of(channel)` over the group that channel `c` is in.
template <typename Function>
SHAPE_KERNEL float group_mean(const GroupNorm& norm, int c, const Function& of) {
  const int size = norm.channels / norm.groups;
  float total = 0;
  for (int other = c - c % size; other < c - c % size + size; ++other) total += of(other);
  return total / size;
}

/// What the forward pass keeps: the normalised value is x·scale + offset, with this mean.
enum Statistic { kScale, kOffset, kMean };

/// A pack of channels' constants, and the mathematics at one pixel.
struct Unit {
  template <typename T>
  SHAPE_KERNEL Unit(const GroupNorm& norm, int row, int c, const T* affine)
      : norm(norm),
        channel(c),
        mask(norm.dropout.probability == 0 ? DropoutMask{} : norm.dropout.get_mask(row)),
        scale(load(per_channel<float>(norm, norm.statistics, row, 3)[kScale] + c)),
        offset(load(per_channel<float>(norm, norm.statistics, row, 3)[kOffset] + c)),
        gain(load(affine + c)),
        bias(load(affine + norm.channels + c)) {}

  SHAPE_KERNEL Floats normalised(Floats x) const { return x * scale + offset; }

  /// The activation of a normalised value, and its derivatives by the affine map's output.
  struct Activation {
    Floats value;
    Floats slope;
    Floats curvature;
  };
  SHAPE_KERNEL Activation activate(Floats n, int pixel) const {
    const Floats z = n * gain + bias;
    Activation out{z, splat(1), splat(0)};
    if (norm.silu) {
      const Floats gate = sigmoid(z);
      const Floats shut = splat(1) - gate;
      out = {z * gate, gate + gate * z * shut, gate * shut * (splat(2) + z * (shut - gate))};
    }
    if (norm.dropout.probability == 0) return out;
    const uint32_t pack = static_cast<uint32_t>(pixel * norm.channels + channel) / kPack;
    const Floats kept = load(mask.get_factors(pack).values);
    return {out.value * kept, out.slope * kept, out.curvature * kept};
  }

  const GroupNorm& norm;
  int channel;
  DropoutMask mask;
  Floats scale;
  Floats offset;
  Floats gain;
  Floats bias;
};

template <typename T, typename Team>
SHAPE_KERNEL void normalise(const GroupNormForward& norm, const Team& team) {
  const auto input = get_image<const T>(norm, team.row, norm.x, norm.x_tail, norm.tail_channels);
  const Image<const T> x = team.stage(0, input);

  // Moments are taken about the first pixel, so that a large mean does not swamp the variance.
  team.template sum<2>([&](int c) {
    return [x = x.get_column(c), pivot = load(input.get_column(c)[0])](int pixel, Floats* totals) {
      const Floats deviation = load(x[pixel]) - pivot;
      totals[0] = totals[0] + deviation;
      totals[1] = totals[1] + deviation * deviation;
    };
  });

  // The shift is the same at every pixel: it moves a channel's mean and nothing else.
  const auto shift = [&](int c) {
    const T* shifts = static_cast<const T*>(norm.shift);
    return shifts ? static_cast<float>(shifts[team.row * norm.shift_stride + c]) : 0.F;
  };
  const auto mean = [&](int c) -> float& { return team.total(0, c); };
  const auto variance = [&](int c) -> float& { return team.total(1, c); };
  team.for_channels([&](int c) {
    const float drift = mean(c) / norm.pixels;
    variance(c) = fmaxf(variance(c) / norm.pixels - drift * drift, 0);
    mean(c) = static_cast<float>(*x.get_column(c)[0]) + drift + shift(c);
  });
  const auto statistics = per_channel<float>(norm, norm.statistics, team.row, 3);
  team.for_channels([&](int c) {
    const float centre = group_mean(norm, c, mean);
    const float spread = group_mean(norm, c, [&](int other) {
      return variance(other) + (mean(other) - centre) * (mean(other) - centre);
    });
    const float scale = 1 / sqrtf(spread + norm.epsilon);
    statistics[kScale][c] = scale;
    statistics[kOffset][c] = (shift(c) - centre) * scale;
    statistics[kMean][c] = (mean(c) - centre) * scale;
  });

  const auto y = get_image<T>(norm, team.row, norm.y);
  team.for_pixels([&](int c) {
    T* copy = norm.concatenated ? get_image<T>(norm, team.row, norm.concatenated).head : nullptr;
    return [x = x.get_column(c), y = y.get_column(c), copy, c,
            unit = Unit(norm, team.row, c, affine_of<T>(norm, norm.affine, team.row))](int pixel) {
      const Floats value = load(x[pixel]);
      store(y[pixel], unit.activate(unit.normalised(value), pixel).value);
      if (copy) store(copy + pixel * y.stride + c, value);
    };
  });
}

/// Normalising takes two parts out of a gradient: its mean over the group, and its part along the
/// values. The same two leave a change of the input, and the last two are their own changes.
enum Removed { kLevel, kAlong, kInputLevel, kInputAlong, kLevelChange, kAlongChange };

template <typename T, typename Team>
SHAPE_KERNEL void normalise(const GroupNormBackward& norm, const Team& team) {
  const Image<const T> x = team.stage(0, get_image<const T>(norm, team.row, norm.x));
  const Image<const T> grad_output =
      team.stage(1, get_image<const T>(norm, team.row, norm.y_gradient));
  const auto grad_input =
      get_image<T>(norm, team.row, norm.x_gradient, norm.x_tail_gradient, norm.tail_channels);
  // The gradient of the affine map's output, kept so that SiLU and dropout are evaluated once.
  const Image<T> grad_affine_output = team.reuse(grad_output, grad_input);
  const T* affine = affine_of<T>(norm, norm.affine, team.row);

  team.template sum<2>([&](int c) {
    return [x = x.get_column(c), grad_output = grad_output.get_column(c),
            kept = grad_affine_output.get_column(c),
            unit = Unit(norm, team.row, c, affine)](int pixel, Floats* totals) {
      const Floats n = unit.normalised(load(x[pixel]));
      const Floats by_z = load(grad_output[pixel]) * unit.activate(n, pixel).slope;
      store(kept[pixel], by_z);
      totals[0] = totals[0] + by_z * n;
      totals[1] = totals[1] + by_z;
    };
  });

  const auto statistics = per_channel<float>(norm, norm.statistics, team.row, 3);
  const auto removed = per_channel<float>(norm, norm.workspace, team.row, GroupNorm::kWorkspace);
  const auto by_affine = per_channel<T>(norm, norm.affine_gradient, team.row, 2);
  const auto gained = [&](int i, int c) {
    return static_cast<float>(affine[c]) * team.total(i, c);
  };
  team.for_channels([&](int c) {
    const float along = group_mean(norm, c, [&](int other) { return gained(0, other); });
    const float level = group_mean(norm, c, [&](int other) { return gained(1, other); });
    removed[kAlong][c] = along / norm.pixels;
    removed[kLevel][c] = level / norm.pixels;
    by_affine[0][c] = static_cast<T>(team.total(0, c));
    by_affine[1][c] = static_cast<T>(team.total(1, c));
    if (!norm.shift_gradient) return;
    // The sum of x's gradient over the pixels, in closed form.
    per_channel<T>(norm, norm.shift_gradient, team.row, 1)[0][c] = static_cast<T>(
        statistics[kScale][c] * (gained(1, c) - level - along * statistics[kMean][c]));
  });

  const auto write_gradient = [&](const auto& get_addend) {
    team.for_pixels([&](int c) {
      return [x = x.get_column(c), kept = grad_affine_output.get_column(c),
              grad_input = grad_input.get_column(c), addend = get_addend(c),
              unit = Unit(norm, team.row, c, affine), level = load(removed[kLevel] + c),
              along = load(removed[kAlong] + c)](int pixel) {
        const Floats n = unit.normalised(load(x[pixel]));
        const Floats by_n = unit.gain * load(kept[pixel]);
        store(grad_input[pixel], unit.scale * (by_n - level - along * n) + addend(pixel));
      };
    });
  };
  // Two loops without a branch, in which a GPU can load several pixels' addends at once.
  if (!norm.x_gradient_addend)
    return write_gradient([](int) { return [](int) { return splat(0); }; });
  write_gradient([&](int c) {
    return [column = get_image<const T>(norm, team.row, norm.x_gradient_addend).get_column(c)](
               int pixel) { return load_read_only(column[pixel]); };
  });
}

/// A Unit that also knows how its values change along a direction; `d_` marks such a change.
struct MovingUnit : Unit {
  SHAPE_KERNEL MovingUnit(const GroupNormTangent& norm, int row, int c)
      : Unit(norm, row, c, affine_of<float>(norm, norm.affine, row)),
        x(get_image<const float>(norm, row, norm.x).get_column(c)),
        by_y(get_image<const float>(norm, row, norm.y_gradient).get_column(c)),
        d_x(get_image<const float>(norm, row, norm.x_change).get_column(c)),
        d_gain(load(affine_of<float>(norm, norm.affine_change, row) + c)),
        d_bias(load(affine_of<float>(norm, norm.affine_change, row) + norm.channels + c)),
        level(load(
            per_channel<float>(norm, norm.workspace, row, GroupNorm::kWorkspace)[kInputLevel] + c)),
        along(
            load(per_channel<float>(norm, norm.workspace, row, GroupNorm::kWorkspace)[kInputAlong] +
                 c)) {}

  struct Pixel {
    Floats n, d_n, by_z, d_by_z, d_y;
  };
  SHAPE_KERNEL Pixel operator()(int pixel) const {
    const Floats n = normalised(load(x[pixel]));
    const Floats d_n = scale * (load(d_x[pixel]) - level - along * n);
    const Floats d_z = d_n * gain + n * d_gain + d_bias;
    const Activation f = activate(n, pixel);
    const Floats upstream = load(by_y[pixel]);
    return {n, d_n, upstream * f.slope, upstream * f.curvature * d_z, f.slope * d_z};
  }

  Column<const float> x;
  Column<const float> by_y;
  Column<const float> d_x;
  Floats d_gain;
  Floats d_bias;
  Floats level;
  Floats along;
};

template <typename T, typename Team>
SHAPE_KERNEL void normalise(const GroupNormTangent& norm, const Team& team) {
  const int row = team.row;
  const auto x = get_image<const T>(norm, row, norm.x);
  const auto d_x = get_image<const T>(norm, row, norm.x_change);
  const T* gain = affine_of<T>(norm, norm.affine, row);
  const T* d_gain = affine_of<T>(norm, norm.affine_change, row);
  const auto statistics = per_channel<float>(norm, norm.statistics, row, 3);
  const auto removed = per_channel<float>(norm, norm.workspace, row, GroupNorm::kWorkspace);
  const auto over_group = [&](int c, const auto& of) {
    return group_mean(norm, c, of) / norm.pixels;
  };

  team.template sum<2>([&](int c) {
    return [x = x.get_column(c), d_x = d_x.get_column(c), unit = Unit(norm, row, c, gain)](
               int pixel, Floats* totals) {
      totals[0] = totals[0] + load(d_x[pixel]) * unit.normalised(load(x[pixel]));
      totals[1] = totals[1] + load(d_x[pixel]);
    };
  });
  const auto d_shift = [&](int c) {
    return norm.shift_change ? norm.shift_change[int64_t{row} * norm.channels + c] : 0.F;
  };
  team.for_channels([&](int c) {
    removed[kInputAlong][c] = over_group(c, [&](int o) {
      return team.total(0, o) + norm.pixels * d_shift(o) * statistics[kMean][o];
    });
    removed[kInputLevel][c] =
        over_group(c, [&](int o) { return team.total(1, o) + norm.pixels * d_shift(o); }) -
        d_shift(c);
  });

  const auto d_y = get_image<T>(norm, row, norm.y_change);
  team.template sum<4>([&](int c) {
    return [d_y = d_y.get_column(c), unit = MovingUnit(norm, row, c)](int pixel, Floats* totals) {
      const MovingUnit::Pixel p = unit(pixel);
      store(d_y[pixel], p.d_y);
      totals[0] = totals[0] + p.by_z * p.n;
      totals[1] = totals[1] + p.by_z;
      totals[2] = totals[2] + p.d_by_z * p.n + p.by_z * p.d_n;
      totals[3] = totals[3] + p.d_by_z;
    };
  });
  const auto d_by_affine = per_channel<T>(norm, norm.affine_gradient, row, 2);
  team.for_channels([&](int c) {
    for (int i = 0; i < 2; ++i) {
      removed[i == 0 ? kAlong : kLevel][c] =
          over_group(c, [&](int o) { return gain[o] * team.total(i, o); });
      removed[i == 0 ? kAlongChange : kLevelChange][c] = over_group(
          c, [&](int o) { return gain[o] * team.total(i + 2, o) + d_gain[o] * team.total(i, o); });
      d_by_affine[i][c] = team.total(i + 2, c);
    }
  });

  const auto d_by_x = get_image<T>(norm, row, norm.x_gradient);
  team.template sum<1>([&](int c) {
    return [d_by_x = d_by_x.get_column(c), unit = MovingUnit(norm, row, c),
            level = load(removed[kLevel] + c), along = load(removed[kAlong] + c),
            d_level = load(removed[kLevelChange] + c),
            d_along = load(removed[kAlongChange] + c)](int pixel, Floats* totals) {
      const MovingUnit::Pixel p = unit(pixel);
      const Floats by_x = unit.scale * (p.by_z * unit.gain - level - along * p.n);
      const Floats d_by_n = p.d_by_z * unit.gain + p.by_z * unit.d_gain;
      const Floats change =
          unit.scale * (d_by_n - d_level - d_along * p.n - along * p.d_n - unit.along * by_x);
      store(d_by_x[pixel], change);
      totals[0] = totals[0] + change;
    };
  });
  if (!norm.shift_gradient) return;
  team.for_channels(
      [&](int c) { per_channel<T>(norm, norm.shift_gradient, row, 1)[0][c] = team.total(0, c); });
}

}  // namespace
}  // namespace shape::kernels
