#include "train/optimiser.hpp"

#include <cstddef>

#include <ATen/ops/from_blob.h>
#include <ATen/ops/zeros.h>
#include <ATen/ops/zeros_like.h>

#include "ops/elementwise.hpp"

namespace shape::train {
namespace {

using ops::memory;

template <typename T>
at::Tensor room_for(const device::Device& device, int64_t count = 1) {
  return at::zeros({count * int64_t{sizeof(T)}}, device.options(at::kByte));
}

at::Tensor copy_to(c10::Device where, const at::Tensor& tensor) {
  return tensor.to(where, tensor.scalar_type(), /*non_blocking=*/false, /*copy=*/true);
}

}  // namespace

Optimiser::Optimiser(device::Device device, const TrainingSettings& settings,
                     const at::Tensor& weights)
    : device_(std::move(device)),
      settings_(settings),
      weights_(copy_to(device_.where, weights)),
      working_(weights_.to(device_.precision)),
      ema_(weights_.clone()),
      first_moment_(at::zeros_like(weights_)),
      second_moment_(at::zeros_like(weights_)),
      counters_(room_for<TrainingCounters>(device_)),
      plan_(room_for<kernels::UpdatePlan>(device_)),
      history_(room_for<StepRecord>(device_, kernels::kHistoryLength)) {
  set_counters({});
}

const uint32_t* Optimiser::step() const { return &memory<TrainingCounters>(counters_)->step; }

at::Tensor Optimiser::loss_scale() const {
  return counters_.view(at::kFloat)[offsetof(TrainingCounters, loss_scale) / sizeof(float)];
}

void Optimiser::update(const at::Tensor& gradient, const at::Tensor& loss) {
  const at::Tensor norm = ops::norm(gradient);
  ops::for_each(device_,
                kernels::PlanUpdate{.learning_rate = settings_.learning_rate,
                                    .warmup_steps = settings_.warmup_steps,
                                    .beta1 = settings_.adam_beta1,
                                    .beta2 = settings_.adam_beta2,
                                    .clip = static_cast<float>(settings_.clip),
                                    .ema_decay = settings_.ema_decay,
                                    .ema_warmup = settings_.ema_warmup,
                                    .scales_loss = device_.precision == at::kHalf,
                                    .loss = memory<float>(loss),
                                    .scaled_gradient_norm = memory<float>(norm),
                                    .counters = memory<TrainingCounters>(counters_),
                                    .history = memory<StepRecord>(history_),
                                    .plan = memory<kernels::UpdatePlan>(plan_)},
                1);
  ops::update(device_,
              {.plan = memory<kernels::UpdatePlan>(plan_),
               .gradient = memory<float>(gradient),
               .weights = memory<float>(weights_),
               .first = memory<float>(first_moment_),
               .second = memory<float>(second_moment_),
               .ema = memory<float>(ema_)},
              weights_, working_);
}

TrainingCounters Optimiser::counters() const { return *memory<TrainingCounters>(counters_.cpu()); }

void Optimiser::set_counters(TrainingCounters counters) {
  // Precisions without loss scaling store a scale of 1 with no steps at it. In FP16, that scale
  // would let small gradients underflow for the 32,000 steps that it takes to recover.
  if (device_.precision != at::kHalf) {
    counters.loss_scale = 1;
    counters.steps_at_scale = 0;
  } else if (counters.loss_scale == 1 && counters.steps_at_scale == 0) {
    counters.loss_scale = kernels::kInitialLossScale;
  }
  counters_.copy_(at::from_blob(&counters, counters_.sizes(), at::kByte));
}

std::vector<StepRecord> Optimiser::history(uint32_t first) const {
  const at::Tensor ring = history_.cpu();
  std::vector<StepRecord> records;
  for (uint32_t step = first, end = counters().step; step < end; ++step) {
    records.push_back(memory<StepRecord>(ring)[step % kernels::kHistoryLength]);
  }
  return records;
}

State Optimiser::state() const {
  return {copy_to(at::kCPU, weights_), copy_to(at::kCPU, ema_), copy_to(at::kCPU, first_moment_),
          copy_to(at::kCPU, second_moment_), counters()};
}

// In place, because a captured graph holds the addresses.
void Optimiser::restore(const State& state) {
  weights_.copy_(state.weights);
  working_.copy_(weights_);
  ema_.copy_(state.ema);
  first_moment_.copy_(state.first_moment);
  second_moment_.copy_(state.second_moment);
  set_counters(state.counters);
}

}  // namespace shape::train
