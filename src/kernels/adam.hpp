#pragma once

#include <cfloat>
#include <cmath>
#include <cstdint>

#include "base/portable.hpp"
#include "base/records.hpp"

// An optimiser step in two parts, neither of which involves the host: one thread decides what the
// step will do, then every weight follows that plan in a single pass.
namespace shape::kernels {

inline constexpr float kInitialLossScale = 65536;
inline constexpr uint32_t kStepsToRaiseLossScale = 2000;
inline constexpr uint32_t kFailuresToDiverge = 10;
inline constexpr uint32_t kHistoryLength = 1024;

struct UpdatePlan {
  bool skip;
  float gradient_factor;  ///< undoes the loss scale, and clips
  float first_rate;       ///< 1 − β₁
  float second_rate;      ///< 1 − β₂
  float step_size;        ///< with the first moment's bias corrected
  float second_correction;
  float ema_rate;
};

struct PlanUpdate {
  double learning_rate;
  int warmup_steps;
  double beta1;
  double beta2;
  float clip;
  double ema_decay;
  bool ema_warmup;
  bool scales_loss;
  const float* loss;
  const float* scaled_gradient_norm;
  TrainingCounters* counters;
  StepRecord* history;  ///< a ring of kHistoryLength
  UpdatePlan* plan;

  SHAPE_PORTABLE void operator()(int64_t /*only index*/) const {
    TrainingCounters& state = *counters;
    const float norm = *scaled_gradient_norm / state.loss_scale;
    history[state.step++ % kHistoryLength] = {*loss, norm};
    // Once diverged, stay so: the host may look only many steps later.
    plan->skip = !(norm <= FLT_MAX) || state.failures >= kFailuresToDiverge;
    if (plan->skip) {
      state.steps_at_scale = 0;
      if (state.loss_scale > 1) {
        state.loss_scale /= 2;
      } else {
        ++state.failures;
      }
      return;
    }

    const double n = ++state.updates;
    const double rate = n < warmup_steps ? learning_rate * n / warmup_steps : learning_rate;
    const float clipping = clip > 0 ? fminf(clip / (norm + 1e-6F), 1) : 1;
    plan->gradient_factor = clipping / state.loss_scale;
    plan->first_rate = 1 - beta1;
    plan->second_rate = 1 - beta2;
    plan->step_size = rate / (1 - pow(beta1, n));
    plan->second_correction = 1 / sqrt(1 - pow(beta2, n));
    plan->ema_rate = 1 - (ema_warmup ? fmin(ema_decay, n / (n + 9)) : ema_decay);

    state.failures = 0;
    if (scales_loss && ++state.steps_at_scale == kStepsToRaiseLossScale) {
      state.loss_scale *= 2;
      state.steps_at_scale = 0;
    }
  }
};

/// Clipping, Adam and the moving average.
struct ApplyUpdate {
  const UpdatePlan* plan;
  const float* gradient;
  float* weights;
  float* first;
  float* second;
  float* ema;

  /// Updates weight `i` and returns it. `by` is a copy of `*plan`, which stays in registers.
  SHAPE_PORTABLE float operator()(int64_t i, const UpdatePlan& by) const {
    const float g = gradient[i] * by.gradient_factor;
    const float m = first[i] + by.first_rate * (g - first[i]);
    const float v = second[i] + by.second_rate * (g * g - second[i]);
    const float w = weights[i] - by.step_size * m / (sqrtf(v) * by.second_correction + 1e-8F);
    const float average = ema[i] + by.ema_rate * (w - ema[i]);
    first[i] = m;
    second[i] = v;
    weights[i] = w;
    ema[i] = average;
    return w;
  }
};

}  // namespace shape::kernels
