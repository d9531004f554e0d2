#include "process/method.hpp"

#include <algorithm>
#include <cmath>

#include "process/step.hpp"

namespace shape::process {

Scaling predict_noise(const Ladder& ladder, double sigma) {
  return {.in = 1 / std::hypot(1, sigma),
          .skip = 1,
          .out = -sigma,
          .condition = static_cast<double>(ladder.nearest_timestep(sigma))};
}

std::vector<Draw> uniform_timesteps(const Ladder& ladder) {
  std::vector<Draw> draws(ladder.size());
  for (int i = 0; i < ladder.size(); ++i) draws[i] = {.sigma = ladder.sigma(i), .frequency = 1};
  return draws;
}

double unit_weight(double /*sigma*/, const Scaling& /*scaling*/) { return 1; }

double as_noise_error(double sigma, const Scaling& scaling) {
  return std::pow(scaling.out / sigma, 2);
}

std::vector<double> timestep_spacing(const Ladder& ladder, int steps) {
  steps = std::min(steps, ladder.size());
  std::vector<double> sigmas(steps);
  for (int i = 0; i < steps; ++i) {
    const double position = double(steps - i) * ladder.size() / steps;
    sigmas[i] = ladder.sigma(static_cast<int>(std::nearbyint(position)) - 1);
  }
  return sigmas;
}

std::vector<Level> Method::levels() const {
  const std::vector<Draw> draws = distribution(ladder);
  double total = 0;
  for (const Draw& draw : draws) total += draw.frequency;

  std::vector<Level> table;
  double so_far = 0;
  for (const auto [sigma, frequency] : draws) {
    so_far += frequency;
    // The target is the F for which D(x₀ + σ·ε, σ) = x₀.
    const Scaling scale = scaling(sigma);
    Level& level = table.emplace_back(Level{.cumulative = float(so_far / total),
                                            .input_signal = float(scale.in),
                                            .input_noise = float(scale.in * sigma),
                                            .condition = float(scale.condition),
                                            .target_signal = float((1 - scale.skip) / scale.out),
                                            .target_noise = float(-scale.skip * sigma / scale.out),
                                            .weight = float(weight(sigma, scale))});
    // The step from the first timestep to the data adds no noise, and has no variance to learn.
    const int timestep = ladder.nearest_timestep(sigma);
    if (timestep == 0) continue;
    const Step step{ladder.sigma(timestep), ladder.sigma(timestep - 1)};
    const double mean_error = (1 - step.kept() * step.kept()) * scale.out;
    level.variance_span = float(std::log(step.large_variance() / step.small_variance()));
    level.error_scale = float(mean_error * mean_error / step.small_variance());
  }
  return table;
}

}  // namespace shape::process
