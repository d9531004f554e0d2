#pragma once

#include <cstdint>

#include "base/random.hpp"
#include "process/level.hpp"

// Element-wise work that makes the network's inputs. Each is called once for every index, by a
// loop on the host or by a thread on the GPU. The step is read from memory so that a captured
// graph moves on when it is replayed.
namespace shape::kernels {

/// Random numbers come four at a time.
SHAPE_PORTABLE int quads_in(int elements) { return (elements + 3) / 4; }

/// Which images an example shows, as places among those to choose from.
struct ImageOrder {
  uint32_t seed;
  int batch;  ///< over all ranks
  int count;
  int images_an_example;  ///< 2 for mixup

  SHAPE_PORTABLE int operator()(uint32_t step, uint32_t example, int which) const {
    if (which > 0) return RandomKey{seed, Purpose::example, step, example}.bits(1)[0] % count;
    const uint64_t position = uint64_t{step} * batch + example;
    const RandomKey epoch{seed, Purpose::data_order, static_cast<uint32_t>(position / count)};
    return epoch.permute(position % count, count);
  }
};

struct Example {
  int image;
  int partner;
  float partner_share;
  int flipped;
  float hole_x;  ///< the middle of a cutout, as shares of the sides; negative without one
  float hole_y;
};

/// The smaller of λ and 1 − λ, for λ from Beta(α, α), by Jöhnk's rejection method.
SHAPE_PORTABLE float smaller_share(RandomKey key, float alpha) {
  for (uint32_t block = 2;; ++block) {
    const Four<float> u = key.uniforms(block);
    const float larger = powf(fmaxf(u[0], u[1]), 1 / alpha);
    const float ratio = powf(fminf(u[0], u[1]) / fmaxf(u[0], u[1]), 1 / alpha);
    if (larger * (1 + ratio) <= 1) return ratio / (1 + ratio);
  }
}

/// Chooses an example's image, label, augmentation and noise level.
struct DrawExamples {
  ImageOrder order;
  const uint32_t* step;
  int first;  ///< the place of example 0 in the batch
  bool flip;
  float cutout;
  float mixup;
  float label_dropout;
  const int* indices;  ///< the images to choose from; null if the host has chosen and sent them
  int first_sent;
  const int* known_labels;  ///< one for each place, or null
  int classes;
  const process::Level* table;
  int level_count;
  Example* examples;
  process::Level* levels;
  int* level_numbers;
  int* labels;

  SHAPE_PORTABLE int level_at(float share) const {
    int level = 0;
    for (int last = level_count - 1; level < last;) {
      const int middle = (level + last) / 2;
      if (table[middle].cumulative < share) {
        level = middle + 1;
      } else {
        last = middle;
      }
    }
    return level;
  }

  SHAPE_PORTABLE void operator()(int64_t i) const {
    const auto example = static_cast<uint32_t>(first + i);
    const RandomKey key{order.seed, Purpose::example, *step, example};
    const Four<float> u = key.uniforms(0);
    const int place = order(*step, example, 0);
    const int sent = (static_cast<int>(example) - first_sent) * order.images_an_example;

    Example chosen{indices ? indices[place] : sent, 0, 0, flip && u[1] < 0.5F, -1, -1};
    if (mixup > 0) {
      chosen.partner = indices ? indices[order(*step, example, 1)] : sent + 1;
      chosen.partner_share = smaller_share(key, mixup);
    }
    if (u[2] < cutout) {
      chosen.hole_x = key.uniforms(1)[1];
      chosen.hole_y = key.uniforms(1)[2];
    }
    examples[i] = chosen;
    level_numbers[i] = level_at(u[0]);
    levels[i] = table[level_numbers[i]];
    if (known_labels) labels[i] = u[3] < label_dropout ? classes : known_labels[place];
  }
};

/// Mixes four values of an example's image with noise, into the network's input and its target.
struct Corrupt {
  uint32_t seed;
  const uint32_t* step;
  int first;
  const void* pixels;
  const float* units;  ///< the channels' means, then their deviations; null where pixels are bytes
  int height;
  int width;
  int channels;
  const process::Level* levels;
  const Example* examples;
  float* inputs;
  float* targets;

  SHAPE_PORTABLE float value(int image, int at) const {
    const int64_t index = int64_t{image} * height * width * channels + at;
    if (!units) return static_cast<const uint8_t*>(pixels)[index] / 127.5F - 1;
    const int channel = at % channels;
    return (static_cast<const float*>(pixels)[index] - units[channel]) / units[channels + channel];
  }

  SHAPE_PORTABLE float clean(const Example& example, int at) const {
    const int column = at / channels % width;
    if (example.hole_x >= 0) {
      const int row = at / channels / width;
      const float reach = (width < height ? width : height) / 4.F;
      if (fabsf(column + 0.5F - example.hole_x * width) < reach &&
          fabsf(row + 0.5F - example.hole_y * height) < reach) {
        return 0;
      }
    }
    const int source = example.flipped ? at + (width - 1 - 2 * column) * channels : at;
    const float own = value(example.image, source);
    if (example.partner_share == 0) return own;
    return own + example.partner_share * (value(example.partner, source) - own);
  }

  SHAPE_PORTABLE void operator()(int64_t i) const {
    const int elements = height * width * channels;
    const int64_t row = i / quads_in(elements);
    const auto quad = static_cast<int>(i % quads_in(elements));
    const Example example = examples[row];
    const process::Level level = levels[row];
    const Four<float> noise =
        RandomKey{seed, Purpose::noise, *step, static_cast<uint32_t>(first + row)}.normals(quad);
    SHAPE_UNROLL
    for (int k = 0; k < 4; ++k) {
      const int at = 4 * quad + k;
      if (at >= elements) break;
      const float signal = clean(example, at);
      inputs[row * elements + at] = level.input_signal * signal + level.input_noise * noise[k];
      targets[row * elements + at] = level.target_signal * signal + level.target_noise * noise[k];
    }
  }
};

/// Four standard normal values of a row; row r belongs to example `key.example + r`.
struct FillNormal {
  RandomKey key;
  int elements;
  float* values;

  SHAPE_PORTABLE void operator()(int64_t i) const {
    const int64_t row = i / quads_in(elements);
    const auto quad = static_cast<int>(i % quads_in(elements));
    RandomKey own = key;
    own.example += row;
    const Four<float> noise = own.normals(quad);
    SHAPE_UNROLL
    for (int k = 0; k < 4; ++k) {
      if (4 * quad + k < elements) values[row * elements + 4 * quad + k] = noise[k];
    }
  }
};

}  // namespace shape::kernels
