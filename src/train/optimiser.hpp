#pragma once

#include <vector>

#include <ATen/core/Tensor.h>

#include "base/records.hpp"
#include "base/settings.hpp"
#include "device/device.hpp"

namespace shape::train {

/// All that a training run needs to go on. The tensors are flat float32 buffers on the CPU.
struct State {
  at::Tensor weights;
  at::Tensor ema;
  at::Tensor first_moment;
  at::Tensor second_moment;
  TrainingCounters counters;
  std::vector<float> level_errors;  ///< what an adaptive schedule has learned
};

/// Adam with clipping, a moving average and FP16's loss scaling. It keeps its counters on the
/// device too, so an update needs nothing from the host and can be replayed from a graph.
class Optimiser {
 public:
  Optimiser(device::Device device, const TrainingSettings& settings, const at::Tensor& weights);

  /// The weights in the device's precision, for the network to compute with.
  const at::Tensor& working_weights() const { return working_; }
  const at::Tensor& ema() const { return ema_; }
  /// The step's number, in the device's memory.
  const uint32_t* step() const;
  /// What to multiply the loss by before the backward pass.
  at::Tensor loss_scale() const;

  /// Takes a step, or skips it if the scaled `gradient` is not finite.
  void update(const at::Tensor& gradient, const at::Tensor& loss);

  // These wait for the current stream.
  TrainingCounters counters() const;
  /// The steps from `first` on, which must be among the last kernels::kHistoryLength.
  std::vector<StepRecord> history(uint32_t first) const;
  State state() const;
  void restore(const State& state);

 private:
  void set_counters(TrainingCounters counters);

  device::Device device_;
  TrainingSettings settings_;
  at::Tensor weights_;
  at::Tensor working_;
  at::Tensor ema_;
  at::Tensor first_moment_;
  at::Tensor second_moment_;
  at::Tensor counters_;
  at::Tensor plan_;
  at::Tensor history_;
};

}  // namespace shape::train
