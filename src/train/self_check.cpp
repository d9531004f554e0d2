#include "train/self_check.hpp"

#include <ATen/ops/full_like.h>
#include <ATen/ops/zeros_like.h>

#include "base/error.hpp"
#include "ops/elementwise.hpp"

namespace shape::train {
namespace {

constexpr int kBatch = 4;

double tolerance(at::ScalarType precision) {
  return precision == at::kBFloat16 ? 0.15 : precision == at::kHalf ? 0.05 : 0.01;
}

/// A state from which every layer has a gradient, and each change is proportional to it.
State probing_state(const nets::Layout& layout) {
  at::Tensor weights = layout.initial_weights(0);
  RandomKey key{.purpose = Purpose::validation};
  for (const nets::Part& part : layout.parts()) {
    if (part.init == nets::Init::glorot) continue;
    const at::Tensor values = nets::Layout::view(weights, part);
    const int64_t fan_in = values.numel() / values.size(0);
    ++key.layer;
    values.add_(ops::normal({}, key, {1, 1, 1, values.numel()}).reshape(values.sizes()),
                fan_in > 1 ? 0.5 / std::sqrt(fan_in) : 0.1);
  }
  return {.weights = weights,
          .ema = weights,
          .first_moment = at::zeros_like(weights),
          .second_moment = at::full_like(weights, 1e-4),
          .counters = {.step = 7, .updates = 7, .loss_scale = 256}};
}

struct Outcome {
  State state;
  StepRecord record;
};

Outcome step_from(const State& start, const device::Device& device, Recipe recipe) {
  recipe.images = recipe.images.copy_first(2 * kBatch, device.where);
  recipe.settings = {.batch = kBatch, .learning_rate = 1};
  Trainer trainer(device, recipe);
  // The step that counts replays a graph that was captured on other weights and other data.
  for (int i = 0; device.capture && i <= device::Graph::kWarmUpRuns; ++i) trainer.enqueue_step();
  trainer.restore(start, std::vector<StepRecord>(start.counters.step));
  trainer.enqueue_step();
  if (!trainer.poll()) throw Error("the start-up check diverged");
  return {trainer.state(), trainer.curve().back()};
}

}  // namespace

double check_against_reference(const device::Device& device, const Recipe& recipe) {
  const nets::Layout& layout = recipe.backbone.layout();
  const State start = probing_state(layout);
  const Outcome fast = step_from(start, device, recipe);
  const Outcome reference = step_from(start, {}, recipe);

  double worst = 0;
  const auto require_small = [&](double difference, const std::string& what) {
    worst = std::max(worst, difference);
    if (difference <= tolerance(device.precision)) return;
    throw Error(
        "the start-up check failed: {} differs from the reference by {:.3g} of its size, and {} is "
        "allowed. Please report this; cuda.fused_norm=false or cuda.graph=false may avoid it",
        what, difference, tolerance(device.precision));
  };
  require_small(std::abs(fast.record.loss / reference.record.loss - 1), "the loss");
  require_small(std::abs(fast.record.gradient_norm / reference.record.gradient_norm - 1),
                "the gradient's norm");

  const auto compare = [&](at::Tensor State::* buffer, std::string_view what) {
    const at::Tensor change = (reference.state.*buffer).sub(start.*buffer);
    const at::Tensor error = (fast.state.*buffer).sub(reference.state.*buffer);
    const auto magnitude = [](const at::Tensor& t) {
      return std::sqrt(t.square().mean().item<double>());
    };
    // Some gradients are zero but for rounding, so each is given a floor.
    const double floor = 0.2 * magnitude(change);
    for (const nets::Part& part : layout.parts()) {
      require_small(magnitude(nets::Layout::view(error, part)) /
                        std::max(magnitude(nets::Layout::view(change, part)), floor),
                    fmt::format("the {} of {}", what, part.name));
    }
  };
  compare(&State::first_moment, "gradient");
  compare(&State::weights, "update");
  compare(&State::ema, "average");
  return worst;
}

}  // namespace shape::train
