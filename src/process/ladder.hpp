#pragma once

#include <span>
#include <vector>

namespace shape::process {

/// The noise level at each timestep, from the clean end (0) to the noisy one.
/// A level is σ in x = x₀ + σ·ε, so that the signal-to-noise ratio is 1/σ².
class Ladder {
 public:
  /// From DDPM's per-step variances, each strictly between 0 and 1. The last may be 1.
  explicit Ladder(std::vector<double> betas);
  /// From falling values, of which the last may be −∞.
  static Ladder of_log_snr(std::span<const double> log_snr);

  /// What stands for a log-SNR of −∞, so that all that follows from it is finite.
  static constexpr double kNoSignal = -30;
  bool ends_without_signal() const { return betas_.back() == 1; }

  int size() const { return static_cast<int>(betas_.size()); }
  std::span<const double> betas() const { return betas_; }
  double alpha_bar(int timestep) const;
  double log_snr(int timestep) const { return log_snr_[timestep]; }
  double terminal_log_snr() const { return log_snr_.back(); }
  double sigma(int timestep) const;

  /// The timestep whose level is nearest to `sigma` in ratio.
  int nearest_timestep(double sigma) const;

 private:
  std::vector<double> betas_;
  std::vector<double> log_snr_;
};

/// The least-squares line of log-SNR against time in [0, 1].
struct LogSnrFit {
  double slope = 0;
  double intercept = 0;
  double r2 = 0;
};
LogSnrFit fit_log_snr(const Ladder& ladder);

/// Sampling starts from pure noise, so a ladder must end where the data's strongest component
/// has drowned: terminal SNR × the largest principal variance ≤ 0.1.
double max_terminal_log_snr(double largest_principal_variance);

/// That limit where no data are at hand; it is CIFAR-10's.
inline constexpr double kMaxTerminalLogSnrWithoutData = -7.7;

}  // namespace shape::process
