#include "train/trainer.hpp"

#include <exception>

#include <ATen/ops/zeros.h>
#include <c10/core/GradMode.h>
#include <c10/core/StreamGuard.h>

#include "base/pulse.hpp"

namespace shape::train {
namespace {

void wait_for(c10::Stream stream) {
  if (!stream.device().is_cpu()) stream.synchronize();
}

}  // namespace

Trainer::Trainer(const device::Device& device, const Recipe& recipe, Team team)
    : device_(device),
      backbone_(recipe.backbone),
      settings_(recipe.settings),
      seed_(recipe.seed),
      team_(team),
      stream_(device.new_stream()),
      batches_(device, recipe.images, recipe.method.levels(),
               {seed_, settings_.batch, recipe.augment, recipe.method.adapts}),
      optimiser_(device, settings_, backbone_.layout().initial_weights(seed_)),
      gradients_(device, optimiser_.working_weights()),
      totals_(at::zeros({1 + batches_.levels().tally_size()}, device.options())),
      graph_(device, [this] { run_step(); }) {
  device_.gradients = &gradients_;
  // The buffers were filled on the caller's stream, which the lane's does not wait for.
  wait_for(device.get_current_stream());
}

// The allocator would reuse the buffers under the lane's last steps. After an error, though, those
// steps may be waiting for other ranks that will never come.
Trainer::~Trainer() {
  if (std::uncaught_exceptions() == 0) wait_for(stream_);
}

void Trainer::enqueue_step() {
  const c10::StreamGuard lane(stream_);
  if (step_ - curve_.size() == kernels::kHistoryLength) extend_curve();
  batches_.send(step_, share_start(team_.rank),
                share_start(team_.rank + 1) - share_start(team_.rank));
  graph_.run();
  ++step_;
}

void Trainer::run_step() {
  const c10::AutoGradMode with_gradients(true);

  totals_.zero_();
  const int begin = share_start(team_.rank);
  const int end = share_start(team_.rank + 1);
  for (int first = begin; first < end; first += settings_.micro_batch) {
    const int count = std::min(settings_.micro_batch, end - first);
    accumulate_gradient(first, count, first == begin, first + count == end);
  }
  if (team_.reducer) team_.reducer->finish();
  optimiser_.update(gradients_.values(), totals_[0]);
  batches_.levels().adapt(totals_.slice(0, 1));
}

void Trainer::accumulate_gradient(int first, int count, bool is_first, bool is_last) {
  pulse();
  device::Reducer* reducer = is_last ? team_.reducer : nullptr;
  const data::Batch batch = batches_.draw(optimiser_.step(), first, count);
  nets::Pass pass{
      .device = device_,
      .weights = {backbone_.layout(), optimiser_.working_weights(), &gradients_},
      .dropout = {.seed = seed_, .step = optimiser_.step(), .first = static_cast<uint32_t>(first)},
      .labels = batch.labels};

  const at::Tensor output = backbone_.forward(pass, batch.input, batch.condition());
  const at::Tensor errors = batch.errors(output);
  const at::Tensor loss = batch.training_loss(output, errors).div(settings_.batch);
  totals_[0].add_(loss.detach());
  batches_.levels().count(batch, errors.detach(), totals_.slice(0, 1));
  if (reducer) reducer->start(totals_);
  gradients_.run_backward(loss, optimiser_.loss_scale(), !is_first,
                          [reducer](const at::Tensor& sum) {
                            if (reducer) reducer->start(sum);
                          });
}

void Trainer::extend_curve() {
  const std::vector<StepRecord> records = optimiser_.history(curve_.size());
  curve_.insert(curve_.end(), records.begin(), records.end());
}

bool Trainer::poll() {
  const c10::StreamGuard lane(stream_);
  extend_curve();
  return optimiser_.counters().failures < kernels::kFailuresToDiverge;
}

const at::Tensor& Trainer::ema() const {
  wait_for(stream_);
  return optimiser_.ema();
}

State Trainer::state() const {
  const c10::StreamGuard lane(stream_);
  State state = optimiser_.state();
  state.level_errors = batches_.levels().state();
  return state;
}

void Trainer::restore(const State& state, std::vector<StepRecord> curve) {
  const c10::StreamGuard lane(stream_);
  optimiser_.restore(state);
  batches_.levels().restore(state.level_errors);
  step_ = static_cast<int>(state.counters.step);
  curve_ = std::move(curve);
}

}  // namespace shape::train
