#include "data/batch.hpp"

#include <numbers>

namespace shape::data {

using process::Level;

at::Tensor Batch::column(const at::Tensor& levels, float Level::* field) {
  static constexpr Level kPlaces{0, 1, 2, 3, 4, 5, 6, 7, 8};
  static_assert(sizeof(Level) == 9 * sizeof(float));
  return levels.select(1, static_cast<int64_t>(kPlaces.*field));
}

Batch Batch::slice(int begin, int end) const {
  const auto some = [&](const at::Tensor& all) {
    return all.defined() ? all.slice(0, begin, end) : all;
  };
  return {some(input), some(target), some(levels), some(level_numbers), some(labels)};
}

at::Tensor Batch::errors(const at::Tensor& output) const {
  // A slice of the whole would still cost a copy in the backward pass.
  const at::Tensor guess = output.size(1) == target.size(1) ? output : output.chunk(2, 1)[0];
  return guess.sub(target).square().mean({1, 2, 3});
}

at::Tensor Batch::loss(const at::Tensor& errors) const {
  return errors.mul(column(levels, &Level::weight)).sum();
}

// Nichol and Dhariwal (2021): the KL divergence, in bits, of the model's step from the true one.
// It moves the variance only.
at::Tensor Batch::training_loss(const at::Tensor& output, const at::Tensor& errors) const {
  if (output.size(1) == target.size(1)) return loss(errors);
  const auto each = [&](float Level::* field) { return column(levels, field).view({-1, 1, 1, 1}); };
  const std::vector<at::Tensor> halves = output.chunk(2, 1);
  const at::Tensor log_ratio = halves[1].add(1).mul(each(&Level::variance_span).div(2));
  const at::Tensor spread =
      halves[0].detach().sub(target).square().mul(each(&Level::error_scale)).add(1);
  const at::Tensor divergence = spread.mul(log_ratio.neg().exp()).add(log_ratio).sub(1);
  return loss(errors).add(divergence.mean({1, 2, 3}).sum(), 0.5 / std::numbers::ln2);
}

}  // namespace shape::data
