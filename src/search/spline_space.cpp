#include "search/spline_space.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <numeric>

#include "base/error.hpp"
#include "process/schedule.hpp"
#include "process/spline.hpp"

namespace shape::search {
namespace {

void check_size(std::span<const double> point, const SplineBounds& bounds) {
  if (std::ssize(point) != bounds.control_points) {
    throw Error("a schedule has {} control points, but the search has {}", point.size(),
                bounds.control_points);
  }
}

// Of all schedules with one mean β, the constant one ends with the most signal (Jensen's
// inequality). So a floor on the mean, which is linear in θ, keeps every schedule within the limit.
double allowance_below_theta_max(const SplineBounds& bounds) {
  if (!bounds.max_terminal_log_snr) return std::numeric_limits<double>::infinity();
  const double limit = *bounds.max_terminal_log_snr;
  const double least_mean = -std::expm1(-std::log1p(std::exp(-limit)) / bounds.timesteps);

  const Theta noisiest(bounds.control_points, bounds.theta_max);
  const double reach =
      process::Ladder(process::spline_betas(noisiest, bounds.timesteps)).terminal_log_snr();
  if (!(reach <= limit)) {
    throw InputError(
        "no schedule reaches noise: with search.theta_max = {} and diffusion.timesteps = {} the "
        "lowest terminal log-SNR is {:.2f}, and the limit is {:.2f}; raise search.theta_max above "
        "{:.3g}, or add timesteps",
        bounds.theta_max, bounds.timesteps, reach, limit, least_mean);
  }
  constexpr double kRoundingMargin = 1e-9;
  return std::max(0.0, bounds.theta_max * (1 - kRoundingMargin) - least_mean);
}

}  // namespace

// The span has a least value because the limit may leave only one schedule.
SplineSpace::LogScale::LogScale(double low, double high)
    : low(low), span(std::max(1e-6, std::log(high / low))) {}

double SplineSpace::LogScale::position(double value) const { return std::log(value / low) / span; }

double SplineSpace::LogScale::value(double position) const {
  return low * std::exp(position * span);
}

double SplineSpace::RunningMean::of(std::span<const double> theta) const {
  return std::inner_product(weights.begin(), weights.end(), theta.begin(), 0.0);
}

// Their ends crowd towards the clean end, where log-SNR moves most.
std::vector<SplineSpace::RunningMean> SplineSpace::running_means(const SplineBounds& bounds) {
  constexpr int kFewestMeans = 8;
  const int count = std::max(kFewestMeans, bounds.control_points);
  const double last_timestep = bounds.timesteps - 1;
  std::vector<RunningMean> all;
  std::vector<double> sums(bounds.control_points);
  int summed = 0;
  for (int i = 0; i < count; ++i) {
    for (; summed <= last_timestep * std::pow(i / (count - 1.0), 2); ++summed) {
      const auto basis = process::spline_basis(bounds.control_points, summed / last_timestep);
      std::ranges::transform(sums, basis, sums.begin(), std::plus{});
    }
    all.push_back({summed, sums});
    for (double& weight : all.back().weights) weight /= summed;
  }
  return all;
}

SplineSpace::SplineSpace(SplineBounds bounds) : bounds_(bounds) {
  allowance_ = allowance_below_theta_max(bounds_);
  means_ = running_means(bounds_);

  // A control point bounds those before it, so their shares limit how low it can be. Without these
  // floors, a tight limit would send most of the cube to a single schedule.
  double share = 0;
  for (const double weight : means_.back().weights) {
    share += weight;
    const double floor = std::max(bounds_.theta_min, bounds_.theta_max - allowance_ / share);
    axes_.emplace_back(floor, bounds_.theta_max);
  }

  const Theta quietest = theta(std::vector<double>(bounds_.control_points));
  for (RunningMean& mean : means_) mean.scale = {mean.of(quietest), bounds_.theta_max};
}

Theta SplineSpace::theta(std::span<const double> unit) const {
  Theta theta = ordered_theta(unit);
  raise_to_noise(theta);
  return theta;
}

std::vector<double> SplineSpace::unit_point(std::span<const double> theta) const {
  check_size(theta, bounds_);
  std::vector<double> unit;
  unit.reserve(theta.size());
  for (size_t k = 0; k < theta.size(); ++k) unit.push_back(axes_[k].position(theta[k]));
  return unit;
}

std::vector<double> SplineSpace::features(std::span<const double> theta) const {
  check_size(theta, bounds_);
  std::vector<double> features;
  features.reserve(means_.size());
  for (const RunningMean& mean : means_) {
    features.push_back(mean.scale.position(mean.of(theta)));
  }
  return features;
}

std::vector<double> SplineSpace::features_of(const process::Ladder& ladder) const {
  std::vector<double> features;
  features.reserve(means_.size());
  for (const RunningMean& mean : means_) {
    const auto betas = ladder.betas().first(mean.timesteps);
    features.push_back(mean.scale.position(std::reduce(betas.begin(), betas.end()) / betas.size()));
  }
  return features;
}

std::string SplineSpace::spec(std::span<const double> theta) { return process::spline_spec(theta); }

std::vector<double> SplineSpace::pull_back(std::span<const double> unit,
                                           std::span<const double> gradient) const {
  Theta theta = ordered_theta(unit);
  const size_t raised = raise_to_noise(theta);
  std::vector<double> by_theta(theta.size());
  for (size_t i = 0; i < means_.size(); ++i) {
    const double by_mean = gradient[i] / (means_[i].of(theta) * means_[i].scale.span);
    for (size_t k = 0; k < theta.size(); ++k) by_theta[k] += by_mean * means_[i].weights[k];
  }

  // The lowest raised point holds the whole mean on its floor, so it falls as those below it rise.
  const std::vector<double>& weights = means_.back().weights;
  const double by_floor = raised < theta.size() ? by_theta[raised] / weights[raised] : 0;

  std::vector<size_t> source(unit.size());
  std::iota(source.begin(), source.end(), 0);
  std::ranges::stable_sort(source, {}, [&](size_t i) { return axes_[i].value(unit[i]); });
  std::vector<double> pulled(unit.size());
  for (size_t k = 0; k < raised; ++k) {
    pulled[source[k]] = (by_theta[k] - by_floor * weights[k]) * theta[k] * axes_[source[k]].span;
  }
  return pulled;
}

// Sorting, unlike a chain of increments, keeps gradients on one scale for any K.
Theta SplineSpace::ordered_theta(std::span<const double> unit) const {
  check_size(unit, bounds_);
  Theta theta;
  theta.reserve(unit.size());
  for (size_t k = 0; k < unit.size(); ++k) {
    theta.push_back(std::clamp(axes_[k].value(unit[k]), bounds_.theta_min, bounds_.theta_max));
  }
  std::ranges::sort(theta);
  return theta;
}

size_t SplineSpace::raise_to_noise(Theta& theta) const {
  const std::vector<double>& weights = means_.back().weights;
  double left = allowance_;
  for (size_t k = 0; k < theta.size(); ++k) {
    const double wanted = weights[k] * (bounds_.theta_max - theta[k]);
    if (wanted > left) {
      theta[k] = std::max(theta[k], bounds_.theta_max - left / weights[k]);
      std::fill(theta.begin() + k + 1, theta.end(), bounds_.theta_max);
      return k;
    }
    left -= wanted;
  }
  return theta.size();
}

}  // namespace shape::search
