#pragma once

#include <cmath>
#include <optional>
#include <span>

#include "base/records.hpp"

// What training curves say about how a model learned.
namespace shape::stats {

/// The gradient's norm after the first tenth of training, in which it only falls from its start.
struct GradientSpread {
  static constexpr double kSpike = 3;

  double mean = NAN;
  double deviation = NAN;
  double peak = NAN;  ///< the largest ratio of a norm to the median of the hundred around it
  int spikes = 0;     ///< steps at which that ratio is above kSpike
};

/// Skipped steps, which have no norm, are left out.
GradientSpread gradient_spread(std::span<const StepRecord> curve);

/// The step at which the error first falls to `goal`, on straight lines between the validations.
std::optional<double> steps_to_reach(std::span<const Validation> curve, double goal);

}  // namespace shape::stats
