#pragma once

#include <cmath>
#include <functional>
#include <string_view>
#include <vector>

#include "base/settings.hpp"
#include "process/ladder.hpp"
#include "process/level.hpp"

namespace shape::process {

/// How a network F becomes a denoiser: D(x, σ) = skip·x + out·F(in·x, condition).
struct Scaling {
  double in;
  double skip;
  double out;
  double condition;

  /// Whether the network's error swamps its guess, as ε's does 20,000 times at the end of `cosine`.
  bool is_blind() const { return std::abs(out) > 1000; }
};

using Preconditioner = std::function<Scaling(const Ladder&, double sigma)>;

/// A level that training draws, and how often relative to the others.
struct Draw {
  double sigma;
  double frequency;
};
using LevelDistribution = std::function<std::vector<Draw>(const Ladder&)>;

/// The factor on the network's squared error at a level.
using LossWeight = std::function<double(double sigma, const Scaling&)>;

/// The falling levels at which a sampler of so many steps calls the denoiser.
using Spacing = std::function<std::vector<double>(const Ladder&, int steps)>;

/// DDPM's choices: the network sees the 0-based timestep and predicts the noise, every timestep
/// is drawn as often, and all count the same.
Scaling predict_noise(const Ladder& ladder, double sigma);
std::vector<Draw> uniform_timesteps(const Ladder& ladder);
double unit_weight(double sigma, const Scaling& scaling);
/// Evenly spaced timesteps, starting at the last ("trailing" spacing), and each once at most.
std::vector<double> timestep_spacing(const Ladder& ladder, int steps);

/// The weight that makes the network's error the error in the noise, whatever it predicts.
double as_noise_error(double sigma, const Scaling& scaling);

/// Four of the five choices that make a diffusion method; the fifth is nets::Backbone.
struct Method {
  Ladder ladder;  ///< that samplers climb down, and whose timesteps the network may be told
  LevelDistribution distribution = uniform_timesteps;
  Preconditioner preconditioner = predict_noise;
  LossWeight weight = unit_weight;
  Spacing spacing = timestep_spacing;
  bool adapts = false;  ///< training shifts the distribution to where the loss is

  Scaling scaling(double sigma) const { return preconditioner(ladder, sigma); }
  std::vector<double> sampling_levels(int steps) const { return spacing(ladder, steps); }

  /// The method reduced to a table, which is all that the trainer and its kernels see of it.
  std::vector<Level> levels() const;
};

/// What the draw `beta` and the weight `sigmoid` take without numbers.
inline constexpr double kUsualAlpha = 0.8;
inline constexpr double kUsualBias = 2;

/// The standard deviation that EDM takes pictures in [−1, 1] to have.
inline constexpr double kPictureDeviation = 0.5;

/// The schedule in `spec` under `settings`, which must be with_method() of it. Throws InputError
/// for unknown names and for choices that cannot go together.
Method make_method(std::string_view spec, const Settings& settings,
                   double data_deviation = kPictureDeviation);

}  // namespace shape::process
