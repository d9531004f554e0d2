#include "process/ladder.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "base/error.hpp"

namespace shape::process {

Ladder::Ladder(std::vector<double> betas) : betas_(std::move(betas)) {
  if (betas_.size() < 2) throw InputError("a schedule needs at least two timesteps");
  double log_alpha_bar = 0;
  for (const double beta : betas_) {
    if (beta == 1 && log_snr_.size() + 1 == betas_.size()) {
      log_snr_.push_back(std::min(kNoSignal, log_snr_.back() - 1));
      break;
    }
    if (!(beta > 0) || !(beta < 1)) {
      throw InputError("beta is {} at timestep {}; it must lie between 0 and 1", beta,
                       log_snr_.size());
    }
    log_alpha_bar += std::log1p(-beta);
    log_snr_.push_back(log_alpha_bar - std::log(-std::expm1(log_alpha_bar)));
  }
}

Ladder Ladder::of_log_snr(std::span<const double> log_snr) {
  std::vector<double> betas;
  double previous = 0;
  for (const double level : log_snr) {
    const double log_alpha_bar = -std::log1p(std::exp(-level));
    betas.push_back(-std::expm1(log_alpha_bar - std::exchange(previous, log_alpha_bar)));
  }
  return Ladder(std::move(betas));
}

double Ladder::alpha_bar(int timestep) const {
  if (betas_[timestep] == 1) return 0;
  return 1 / (1 + std::exp(-log_snr(timestep)));
}

double Ladder::sigma(int timestep) const { return std::exp(-log_snr(timestep) / 2); }

int Ladder::nearest_timestep(double sigma) const {
  const double wanted = -2 * std::log(sigma);
  const auto first_noisier = std::ranges::lower_bound(log_snr_, wanted, std::greater{});
  const int above = std::clamp(static_cast<int>(first_noisier - log_snr_.begin()), 1, size() - 1);
  return log_snr(above - 1) - wanted < wanted - log_snr(above) ? above - 1 : above;
}

LogSnrFit fit_log_snr(const Ladder& ladder) {
  const int count = ladder.size();
  double mean = 0;
  for (int i = 0; i < count; ++i) mean += ladder.log_snr(i) / count;
  double time_spread = 0;
  double level_spread = 0;
  double covariance = 0;
  for (int i = 0; i < count; ++i) {
    const double time = i / (count - 1.0) - 0.5;
    const double level = ladder.log_snr(i) - mean;
    time_spread += time * time;
    level_spread += level * level;
    covariance += time * level;
  }
  const double slope = covariance / time_spread;
  return {.slope = slope, .intercept = mean - slope / 2, .r2 = slope * covariance / level_spread};
}

double max_terminal_log_snr(double largest_principal_variance) {
  return std::log(0.1 / largest_principal_variance);
}

}  // namespace shape::process
