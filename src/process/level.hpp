#pragma once

namespace shape::process {

/// All that training needs to know of a method at one noise level. With image x₀ and noise ε:
///   loss = weight · mean (F(input_signal·x₀ + input_noise·ε, condition)
///                         − target_signal·x₀ − target_noise·ε)²
struct Level {
  float cumulative;  ///< the chance of drawing this level or an earlier one
  float input_signal;
  float input_noise;
  float condition;
  float target_signal;
  float target_noise;
  float weight;
  /// For a learned variance: the log of the larger of DDPM's variances over the smaller, and what
  /// turns F's squared error into that of the step's mean, over the smaller.
  float variance_span;
  float error_scale;
};

}  // namespace shape::process
