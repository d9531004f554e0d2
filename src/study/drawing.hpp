#pragma once

#include "study/blueprint.hpp"

namespace shape::study {

/// A model's numbered samples. With classes, sample i has the label of training image i, so they
/// come as often as in the data.
class Drawing {
 public:
  Drawing(const Blueprint& blueprint, const sample::Model& model, const SampleSettings& settings,
          uint32_t seed);

  int batch() const { return batch_; }

  // Both throw Stopped on a stop request. On a CPU, several threads may call them at once.

  /// One batch, as the network gives it.
  at::Tensor floats(int first, int count) const;
  /// Any number, as the data are stored.
  images::ImageSet operator()(int first, int count) const;

  /// How many images go through the network for each sample.
  int passes() const { return passes_; }

 private:
  const device::Device& device_;
  sample::Denoisers denoisers_;
  sample::Plan plan_;
  data::Images like_;
  int batch_;
  int passes_;
};

}  // namespace shape::study
