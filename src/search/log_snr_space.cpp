#include "search/log_snr_space.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "process/log_snr_curve.hpp"
#include "process/schedule.hpp"

namespace shape::search {
namespace {

/// The least fall from one control point to the next, which keeps every β above zero.
constexpr double kLeastFall = 0.01;

}  // namespace

LogSnrSpace::LogSnrSpace(int control_points, std::optional<double> max_terminal_log_snr) {
  struct Span {
    double low, high;
  };
  constexpr Span kFirst{2, 14};
  constexpr Span kMiddle{-5, 5};
  const double limit = std::clamp(max_terminal_log_snr.value_or(0), -25.0, -2.0);
  const Span last{std::min(-20.0, limit - 2), limit};
  for (int k = 0; k < control_points; ++k) {
    const double knot = process::log_snr_knot(k, control_points);
    const Span& end = knot > 0 ? kFirst : last;
    const double low = std::lerp(kMiddle.low, end.low, std::abs(knot));
    axes_.push_back({low, std::lerp(kMiddle.high, end.high, std::abs(knot)) - low});
  }
}

std::vector<size_t> LogSnrSpace::falling_order(std::span<const double> unit) const {
  std::vector<size_t> order(axes_.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{},
                           [&](size_t k) { return axes_[k].value(unit[k]); });
  return order;
}

Theta LogSnrSpace::theta(std::span<const double> unit) const {
  Theta theta;
  for (const size_t k : falling_order(unit)) {
    theta.push_back(axes_[k].value(unit[k]) - kLeastFall * theta.size());
  }
  return theta;
}

std::vector<double> LogSnrSpace::unit_point(std::span<const double> theta) const {
  std::vector<double> unit(axes_.size());
  for (size_t k = 0; k < unit.size(); ++k) {
    unit[k] = (theta[k] + kLeastFall * k - axes_[k].low) / axes_[k].span;
  }
  return unit;
}

std::vector<double> LogSnrSpace::features_of(const process::Ladder& ladder) const {
  return features(process::fit_log_snr_points(ladder, static_cast<int>(axes_.size())));
}

std::vector<double> LogSnrSpace::pull_back(std::span<const double> unit,
                                           std::span<const double> gradient) const {
  const std::vector<size_t> source = falling_order(unit);
  std::vector<double> pulled(axes_.size());
  for (size_t k = 0; k < pulled.size(); ++k) {
    pulled[source[k]] = gradient[k] * axes_[source[k]].span / axes_[k].span;
  }
  return pulled;
}

std::string LogSnrSpace::spec(std::span<const double> theta) {
  return process::log_snr_spec(theta);
}

}  // namespace shape::search
