#pragma once

#include <vector>

#include "data/batches.hpp"
#include "device/gradient_buffer.hpp"
#include "device/reducer.hpp"
#include "nets/backbone.hpp"
#include "process/method.hpp"
#include "train/optimiser.hpp"

namespace shape::train {

/// What to train, on what.
struct Recipe {
  const nets::Backbone& backbone;
  const process::Method& method;
  data::Images images;
  TrainingSettings settings;
  AugmentSettings augment;
  uint32_t seed = 0;
};

/// The ranks that train one model together, each on its stretch of the batch.
struct Team {
  int rank = 0;
  int size = 1;
  device::Reducer* reducer = nullptr;

  /// Where rank `of`'s share of `total` things starts; shares differ by one at most.
  int share_start(int of, int total) const { return static_cast<int>(int64_t{total} * of / size); }
};

/// Trains one model in a lane of its own: a stream, a graph and that graph's memory. It owns no
/// loop, so a caller can keep several busy on one GPU.
class Trainer {
 public:
  Trainer(const device::Device& device, const Recipe& recipe, Team team = {});
  Trainer(const Trainer&) = delete;
  Trainer& operator=(const Trainer&) = delete;
  ~Trainer();

  /// On a GPU, returns before the step has run.
  void enqueue_step();
  int step() const { return step_; }

  /// Waits for the enqueued steps and adds them to the curve. False if training has diverged.
  [[nodiscard]] bool poll();
  const std::vector<StepRecord>& curve() const { return curve_; }

  /// The moving average of the weights, on the device, once the enqueued steps are done.
  const at::Tensor& ema() const;

  State state() const;
  /// `curve` has a record for each step taken so far.
  void restore(const State& state, std::vector<StepRecord> curve);

 private:
  int share_start(int rank) const { return team_.share_start(rank, settings_.batch); }
  void run_step();
  void accumulate_gradient(int first, int count, bool is_first, bool is_last);
  void extend_curve();

  device::Device device_;
  const nets::Backbone& backbone_;
  TrainingSettings settings_;
  uint32_t seed_;
  Team team_;
  c10::Stream stream_;
  data::Batches batches_;
  Optimiser optimiser_;
  device::GradientBuffer gradients_;
  at::Tensor totals_;  ///< the loss, and then the levels' tally
  device::Graph graph_;
  int step_ = 0;
  std::vector<StepRecord> curve_;
};

}  // namespace shape::train
