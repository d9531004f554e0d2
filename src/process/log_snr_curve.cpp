#include "process/log_snr_curve.hpp"

#include <algorithm>
#include <cmath>

namespace shape::process {
namespace {

/// The Laplace quantile of the timestep's middle, on the knots' scale.
double place_of(int timestep, int timesteps) {
  const double side = 1 - (2 * timestep + 1.0) / timesteps;
  return std::copysign(std::log1p(-std::abs(side)) / std::log(timesteps), side);
}

/// A place, as so far along from one of some falling places to the next.
struct Between {
  Between(std::span<const double> places, double wanted)
      : first(std::lower_bound(places.begin() + 1, places.end() - 1, wanted, std::greater{}) -
              places.begin() - 1),
        along((places[first] - wanted) / (places[first] - places[first + 1])) {}

  double of(std::span<const double> values) const {
    return std::lerp(values[first], values[first + 1], along);
  }

  size_t first;
  double along;
};

std::vector<double> tabulate(int count, const auto& function) {
  std::vector<double> values(count);
  for (int i = 0; i < count; ++i) values[i] = function(i);
  return values;
}

std::vector<double> knots_of(int count) {
  return tabulate(count, [&](int k) { return log_snr_knot(k, count); });
}

}  // namespace

double log_snr_knot(int k, int count) {
  const double even = 1 - 2.0 * k / (count - 1);
  return even * std::abs(even);
}

Ladder log_snr_ladder(std::span<const double> points, int timesteps) {
  const std::vector<double> knots = knots_of(static_cast<int>(points.size()));
  return Ladder::of_log_snr(tabulate(
      timesteps, [&](int i) { return Between(knots, place_of(i, timesteps)).of(points); }));
}

// From the ladder's values at the knots, each sweep moves a point by the mean miss round it.
std::vector<double> fit_log_snr_points(const Ladder& ladder, int count) {
  constexpr int kSweeps = 40;
  const std::vector<double> knots = knots_of(count);
  const auto places = tabulate(ladder.size(), [&](int i) { return place_of(i, ladder.size()); });
  const auto levels = tabulate(ladder.size(), [&](int i) { return ladder.log_snr(i); });
  auto points = tabulate(count, [&](int k) { return Between(places, knots[k]).of(levels); });
  for (int sweep = 0; sweep < kSweeps; ++sweep) {
    std::vector<double> misses(count);
    std::vector<double> weights(count);
    for (int i = 0; i < ladder.size(); ++i) {
      const Between place(knots, places[i]);
      const double miss = levels[i] - place.of(points);
      for (const auto& [k, weight] :
           {std::pair(place.first, 1 - place.along), std::pair(place.first + 1, place.along)}) {
        misses[k] += weight * miss;
        weights[k] += weight;
      }
    }
    for (int k = 0; k < count; ++k) points[k] += weights[k] > 0 ? misses[k] / weights[k] : 0;
  }
  return points;
}

}  // namespace shape::process
