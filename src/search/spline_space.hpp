#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "process/ladder.hpp"

namespace shape::search {

/// The control points of a schedule, from the clean end to the noisy one.
using Theta = std::vector<double>;

struct SplineBounds {
  int control_points;
  double theta_min;
  double theta_max;
  int timesteps;
  std::optional<double> max_terminal_log_snr;
};

/// The schedules that a search may try: ordered, within bounds, and ending in noise.
class SplineSpace {
 public:
  /// Throws InputError if the bounds make no sense or no schedule within them reaches noise.
  explicit SplineSpace(SplineBounds bounds);

  /// A point of the unit cube, read as log θ over each control point's range and then sorted.
  Theta ordered_theta(std::span<const double> unit) const;

  /// A valid schedule for any point of the cube: if ordered_theta(unit) stops short of noise, its
  /// control points rise to theta_max, the last one first.
  Theta theta(std::span<const double> unit) const;

  /// The inverse of ordered_theta.
  std::vector<double> unit_point(std::span<const double> theta) const;

  /// What the surrogate sees of a schedule: the log of the mean β up to each of several timesteps,
  /// scaled to about [0, 1] over the space. Schedules with like log-SNR curves lie close in these.
  std::vector<double> features(std::span<const double> theta) const;

  /// The same for any schedule of as many timesteps.
  std::vector<double> features_of(const process::Ladder& ladder) const;

  static std::string spec(std::span<const double> theta);

  /// Turns a gradient with respect to features(theta(unit)) into one with respect to `unit`.
  std::vector<double> pull_back(std::span<const double> unit,
                                std::span<const double> gradient) const;

 private:
  /// Puts a range of positive values on [0, 1] by their logarithms.
  struct LogScale {
    LogScale(double low, double high);
    double position(double value) const;
    double value(double position) const;

    double low;
    double span;
  };

  /// The mean of β from the first timestep to a later one.
  struct RunningMean {
    int timesteps;
    std::vector<double> weights;  ///< each control point's share
    LogScale scale{1, 1};         ///< its range over the space

    double of(std::span<const double> theta) const;
  };

  static std::vector<RunningMean> running_means(const SplineBounds& bounds);

  /// Returns the index of the lowest control point raised, or their count if none was.
  size_t raise_to_noise(Theta& theta) const;

  SplineBounds bounds_;
  std::vector<LogScale> axes_;      ///< the range of each control point
  std::vector<RunningMean> means_;  ///< the last is over all timesteps
  double allowance_;                ///< how far that one may lie below theta_max
};

}  // namespace shape::search
