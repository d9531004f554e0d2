#pragma once

#include "search/spline_space.hpp"

namespace shape::search {

/// The `log-snr:` schedules that a search may try. It answers as SplineSpace does, with values of
/// log-SNR for θ. Each has a range of its own, and the last one's ends in noise.
class LogSnrSpace {
 public:
  LogSnrSpace(int control_points, std::optional<double> max_terminal_log_snr);

  Theta theta(std::span<const double> unit) const;
  Theta ordered_theta(std::span<const double> unit) const { return theta(unit); }
  std::vector<double> unit_point(std::span<const double> theta) const;
  std::vector<double> features(std::span<const double> theta) const { return unit_point(theta); }
  std::vector<double> features_of(const process::Ladder& ladder) const;
  std::vector<double> pull_back(std::span<const double> unit,
                                std::span<const double> gradient) const;
  static std::string spec(std::span<const double> theta);

 private:
  struct Axis {
    double low;
    double span;

    double value(double position) const { return low + position * span; }
  };

  /// The axes, from that with the highest value at `unit` down.
  std::vector<size_t> falling_order(std::span<const double> unit) const;

  std::vector<Axis> axes_;
};

}  // namespace shape::search
