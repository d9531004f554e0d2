#pragma once

#include <string>
#include <variant>

#include "base/settings.hpp"
#include "search/log_snr_space.hpp"
#include "search/spline_space.hpp"

namespace shape::search {

/// The methods that a search may try. A Theta holds a schedule's control points, and then any
/// numbers of the draw and the weight that are searched too. The functions are SplineSpace's.
class Space {
 public:
  /// Throws InputError if it is empty.
  Space(const Settings& settings, std::optional<double> max_terminal_log_snr);

  int dimension() const { return control_points_ + static_cast<int>(extras_.size()); }

  Theta theta(std::span<const double> unit) const;
  Theta ordered_theta(std::span<const double> unit) const;
  std::vector<double> unit_point(std::span<const double> theta) const;
  std::vector<double> features(std::span<const double> theta) const;
  std::vector<double> pull_back(std::span<const double> unit,
                                std::span<const double> gradient) const;

  /// The features of any SPEC, which need not lie in the space.
  std::vector<double> features_of(std::string_view spec) const;
  std::string spec(std::span<const double> theta) const;

  /// With number `k` at `value`. Other control points move only to stay in order.
  Theta moved(Theta theta, int k, double value) const;
  bool is_logarithmic(int k) const;

  /// A number of an addition.
  struct Extra {
    std::string_view name;
    std::string_view lead;  ///< what comes before it in a SPEC
    double low;
    double high;
    bool is_logarithmic;
    /// Its value in a method, or that which comes nearest to doing without.
    double (*of)(const DiffusionSettings&);

    double position(double value) const;
    double value(double position) const;
  };

 private:
  /// What `of_schedule` makes of the control points, and then `of_extra` of each later number.
  std::vector<double> joined(std::span<const double> numbers, const auto& of_schedule,
                             double (Extra::*of_extra)(double) const) const;

  std::variant<SplineSpace, LogSnrSpace> schedules_;
  int control_points_;
  int timesteps_;
  std::vector<Extra> extras_;
};

/// What tables call each number of a Theta.
std::vector<std::string> theta_names(const Settings& settings);

}  // namespace shape::search
