#pragma once

#include "data/batch.hpp"
#include "data/dataset.hpp"
#include "data/level_table.hpp"
#include "process/method.hpp"

namespace shape::data {

struct BatchOptions {
  uint32_t seed = 0;
  int size = 0;  ///< over all ranks
  AugmentSettings augment = {.flip = false, .label_dropout = 0};
  bool adapts = false;
};

/// Makes batches on the device, with no help from the host unless the images are streamed. An
/// example depends only on the seed, the step and its place in the global batch; each epoch visits
/// every image once.
class Batches {
 public:
  Batches(device::Device device, Images images, std::span<const process::Level> levels,
          BatchOptions options);

  /// Streamed images must be sent ahead, for all the examples of `step` that will be drawn.
  /// They always arrive at the same address, so a graph can draw from them.
  void send(uint32_t step, int first, int count);

  /// Examples `first` to `first + count` of a step, whose number lies in the device's memory.
  Batch draw(const uint32_t* step, int first, int count) const;

  LevelTable& levels() { return levels_; }
  const LevelTable& levels() const { return levels_; }

 private:
  kernels::ImageOrder order() const;
  /// Into the pixels, for each example and for its partner in a mixup.
  at::Tensor indices_of(uint32_t step, int first, int count) const;

  device::Device device_;
  Images images_;
  at::Tensor units_;
  LevelTable levels_;
  BatchOptions options_;
  at::Tensor sent_;
  int first_sent_ = 0;
};

}  // namespace shape::data
