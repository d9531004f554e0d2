#include "search/space.hpp"

#include <algorithm>
#include <cmath>

#include "base/spec.hpp"
#include "process/method.hpp"
#include "process/named.hpp"
#include "process/schedule.hpp"

namespace shape::search {
namespace {

/// With this bias the weight is near 1 at all but the cleanest levels.
constexpr double kFlatBias = 10;

/// Number `place` of `formula` if that is `name`, with `usual` for one left out.
std::optional<double> number_in(std::string_view formula, std::string_view name, size_t place,
                                double usual) {
  if (formula == name) return usual;
  if (!formula.starts_with(std::string(name) + ':')) return std::nullopt;
  const std::vector<std::string> numbers = process::split_numbers(formula.substr(name.size() + 1));
  return place < numbers.size() ? process::to_number(numbers[place]) : usual;
}

double draw_alpha(const DiffusionSettings& method) {
  return number_in(method.draw, "beta", 0, process::kUsualAlpha).value_or(1);
}
double draw_beta(const DiffusionSettings& method) {
  return number_in(method.draw, "beta", 1, 1).value_or(1);
}
double weight_bias(const DiffusionSettings& method) {
  return number_in(method.weight, "sigmoid", 0, process::kUsualBias).value_or(kFlatBias);
}

std::vector<Space::Extra> extras_of(const Settings& settings) {
  std::vector<Space::Extra> extras;
  if (settings.searches_draw()) {
    extras.push_back({"draw_alpha", "+diffusion.draw=beta:", 0.4, 2.5, true, draw_alpha});
    extras.push_back({"draw_beta", ",", 0.4, 2.5, true, draw_beta});
  }
  if (settings.searches_weight()) {
    extras.push_back(
        {"weight_bias", "+diffusion.weight=sigmoid:", -4, kFlatBias, false, weight_bias});
  }
  return extras;
}

std::variant<SplineSpace, LogSnrSpace> schedules_of(const Settings& settings,
                                                    std::optional<double> limit) {
  const SearchSettings& s = settings.search;
  if (s.is_in_log_snr()) return LogSnrSpace(s.control_points, limit);
  return SplineSpace({s.control_points, s.theta_min, s.theta_max, settings.timesteps, limit});
}

}  // namespace

double Space::Extra::position(double value) const {
  return is_logarithmic ? std::log(value / low) / std::log(high / low)
                        : (value - low) / (high - low);
}

double Space::Extra::value(double position) const {
  return is_logarithmic ? low * std::pow(high / low, position) : std::lerp(low, high, position);
}

Space::Space(const Settings& settings, std::optional<double> max_terminal_log_snr)
    : schedules_(schedules_of(settings, max_terminal_log_snr)),
      control_points_(settings.search.control_points),
      timesteps_(settings.timesteps),
      extras_(extras_of(settings)) {}

std::vector<double> Space::joined(std::span<const double> numbers, const auto& of_schedule,
                                  double (Extra::*of_extra)(double) const) const {
  if (std::ssize(numbers) != dimension()) {
    throw Error("a candidate has {} numbers, but the search has {}", numbers.size(), dimension());
  }
  std::vector<double> result = std::visit(
      [&](const auto& space) { return of_schedule(space, numbers.first(control_points_)); },
      schedules_);
  for (size_t i = 0; i < extras_.size(); ++i) {
    result.push_back((extras_[i].*of_extra)(numbers[control_points_ + i]));
  }
  return result;
}

Theta Space::theta(std::span<const double> unit) const {
  return joined(unit, [](auto& space, auto part) { return space.theta(part); }, &Extra::value);
}

Theta Space::ordered_theta(std::span<const double> unit) const {
  return joined(
      unit, [](auto& space, auto part) { return space.ordered_theta(part); }, &Extra::value);
}

std::vector<double> Space::unit_point(std::span<const double> theta) const {
  return joined(
      theta, [](auto& space, auto part) { return space.unit_point(part); }, &Extra::position);
}

std::vector<double> Space::features(std::span<const double> theta) const {
  return joined(
      theta, [](auto& space, auto part) { return space.features(part); }, &Extra::position);
}

std::vector<double> Space::pull_back(std::span<const double> unit,
                                     std::span<const double> gradient) const {
  std::vector<double> pulled = std::visit(
      [&](const auto& space) { return space.pull_back(unit.first(control_points_), gradient); },
      schedules_);
  std::ranges::copy(gradient.last(extras_.size()), std::back_inserter(pulled));
  return pulled;
}

std::vector<double> Space::features_of(std::string_view spec) const {
  const process::Ladder ladder = process::make_ladder(spec, timesteps_);
  std::vector<double> features =
      std::visit([&](const auto& space) { return space.features_of(ladder); }, schedules_);
  for (const Extra& extra : extras_) {
    features.push_back(extra.position(extra.of(with_method({}, spec).diffusion)));
  }
  return features;
}

std::string Space::spec(std::span<const double> theta) const {
  std::string spec = std::visit(
      [&](const auto& space) { return space.spec(theta.first(control_points_)); }, schedules_);
  for (size_t i = 0; i < extras_.size(); ++i) {
    spec += fmt::format("{}{}", extras_[i].lead, theta[control_points_ + i]);
  }
  return spec;
}

Theta Space::moved(Theta theta, int k, double value) const {
  const bool rises = std::holds_alternative<SplineSpace>(schedules_);
  for (int j = 0; k < control_points_ && j < control_points_; ++j) {
    theta[j] = (j < k) == rises ? std::min(theta[j], value) : std::max(theta[j], value);
  }
  theta[k] = value;
  return theta;
}

bool Space::is_logarithmic(int k) const {
  return k < control_points_ ? std::holds_alternative<SplineSpace>(schedules_)
                             : extras_[k - control_points_].is_logarithmic;
}

std::vector<std::string> theta_names(const Settings& settings) {
  std::vector<std::string> names;
  for (int k = 1; k <= settings.search.control_points; ++k)
    names.push_back(fmt::format("theta_{}", k));
  for (const Space::Extra& extra : extras_of(settings)) names.emplace_back(extra.name);
  return names;
}

}  // namespace shape::search
