#include "data/level_table.hpp"

#include <ATen/ops/arange.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/tensor.h>
#include <ATen/ops/zeros.h>

namespace shape::data {
namespace {

using process::Level;

constexpr int64_t kMostBins = 100;
constexpr double kFading = 0.999;
/// Each bin also holds this much of an example with an untrained network's error, which is about 1.
constexpr double kPrior = 0.1;

}  // namespace

LevelTable::LevelTable(const device::Device& device, std::span<const Level> levels, bool adapts)
    : rows_(at::from_blob(const_cast<Level*>(levels.data()),
                          {std::ssize(levels), sizeof(Level) / sizeof(float)}, at::kFloat)
                .to(device.options(), /*non_blocking=*/false, /*copy=*/true)),
      seen_(at::zeros({2, adapts ? std::min(kMostBins, rows_.size(0)) : 0}, device.options())) {
  if (!adapts) return;
  const int64_t bins = seen_.size(1);
  const at::Tensor bin = at::arange(rows_.size(0)).mul(bins).div(rows_.size(0), "floor");
  members_ = bin.unsqueeze(1).eq(at::arange(bins)).to(device.options());
  shares_ = Batch::column(rows_, &Level::cumulative)
                .diff(1, 0, at::zeros({1}, device.options()))
                .mul(Batch::column(rows_, &Level::weight));
  fill_rows();
}

void LevelTable::count(const Batch& batch, const at::Tensor& errors,
                       const at::Tensor& tally) const {
  if (tally_size() == 0) return;
  const at::Tensor members = members_.index_select(0, batch.level_numbers);
  tally.view_as(seen_).add_(at::stack({members.mul(errors.unsqueeze(1)).sum(0), members.sum(0)}));
}

void LevelTable::adapt(const at::Tensor& tally) {
  if (tally_size() == 0) return;
  // A step that overflowed teaches nothing.
  seen_.mul_(kFading).add_(tally.nan_to_num().mul(tally.sum().isfinite()).view_as(seen_));
  fill_rows();
}

void LevelTable::fill_rows() {
  const at::Tensor error = members_.mul(seen_[0].add(kPrior).div(seen_[1].add(kPrior))).sum(1);
  const at::Tensor running = shares_.mul(error).cumsum(0);
  Batch::column(rows_, &Level::cumulative).copy_(running.div(running[-1]));
  Batch::column(rows_, &Level::weight).copy_(running[-1].div(error));
}

std::vector<float> LevelTable::state() const {
  const at::Tensor seen = seen_.cpu();
  return {seen.const_data_ptr<float>(), seen.const_data_ptr<float>() + seen.numel()};
}

// In place, because a captured graph holds the addresses.
void LevelTable::restore(const std::vector<float>& state) {
  if (tally_size() == 0) return;
  state.empty() ? seen_.zero_() : seen_.copy_(at::tensor(state).view_as(seen_));
  fill_rows();
}

}  // namespace shape::data
