#pragma once

#include <span>
#include <vector>

#include "data/batch.hpp"
#include "device/device.hpp"

namespace shape::data {

/// A method's levels on the device. An adaptive table (Kingma and Gao, 2023) draws each level in
/// proportion to its share of the loss, and weights it so that the expected loss stays the same.
/// A fixed one has an empty tally, and does no work.
class LevelTable {
 public:
  LevelTable(const device::Device& device, std::span<const process::Level> levels, bool adapts);

  const at::Tensor& rows() const { return rows_; }

  /// How many numbers sum a step's errors up. They add over micro-batches and ranks.
  int64_t tally_size() const { return seen_.numel(); }
  void count(const Batch& batch, const at::Tensor& errors, const at::Tensor& tally) const;
  void adapt(const at::Tensor& tally);

  /// All that it has learned. Restoring nothing starts afresh.
  std::vector<float> state() const;
  void restore(const std::vector<float>& state);

 private:
  void fill_rows();

  at::Tensor rows_;
  at::Tensor seen_;     ///< 2 × bins: fading sums of errors, and of how many there were
  at::Tensor members_;  ///< levels × bins, with a 1 in each row
  at::Tensor shares_;   ///< each level's chance times its weight, as the method gives them
};

}  // namespace shape::data
