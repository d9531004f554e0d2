#include "process/schedule.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/ranges.h>

#include "base/betas.hpp"
#include "base/error.hpp"
#include "base/spec.hpp"
#include "process/log_snr_curve.hpp"
#include "process/named.hpp"
#include "process/named_schedules.hpp"
#include "process/spline.hpp"

namespace shape::process {
namespace {

constexpr std::string_view kSplinePrefix = "spline:";
constexpr std::string_view kLogSnrPrefix = "log-snr:";
constexpr int kMostControlPoints = 10'000;
constexpr double kFarthestLogSnr = 30;

std::vector<double> parse_list(std::string_view spec) {
  const std::string_view list =
      spec.substr(lists_betas(spec) ? spec.rfind(':') + 1 : kSplinePrefix.size());
  const std::vector<std::string> pieces = split_numbers(list);
  std::vector<double> numbers;
  for (const std::string& text : pieces) {
    const double value = numbers.emplace_back(to_number(text));
    const bool may_be_one = lists_betas(spec) && &text == &pieces.back();
    if (value > 0 && (value < 1 || (may_be_one && value == 1))) continue;
    throw InputError("schedule '{}': '{}' is not a number between 0 and 1", short_name(spec), text);
  }
  return numbers;
}

void check_count(std::string_view spec) {
  const auto count = std::ranges::count(spec, ',') + 1;
  if (count > kMostControlPoints) {
    throw InputError("schedule '{:.40}...' is over the limit of {} control points", spec,
                     kMostControlPoints);
  }
}

void require_two(std::string_view spec, const std::vector<double>& points) {
  if (points.size() < 2) throw InputError("schedule '{}' needs at least two control points", spec);
}

std::vector<double> parse_log_snr(std::string_view spec) {
  check_count(spec);
  std::vector<double> points;
  for (const std::string& text : split_numbers(spec.substr(kLogSnrPrefix.size()))) {
    const double value = to_number(text);
    if (!(std::abs(value) <= kFarthestLogSnr)) {
      throw InputError("schedule '{}': '{}' is not a number within ±{}", spec, text,
                       kFarthestLogSnr);
    }
    if (!points.empty() && value >= points.back()) {
      throw InputError("schedule '{}': control points must fall, but {} follows {}", spec, value,
                       points.back());
    }
    points.push_back(value);
  }
  require_two(spec, points);
  return points;
}

std::vector<double> parse_control_points(std::string_view spec) {
  check_count(spec);
  std::vector<double> theta = parse_list(spec);
  if (const auto fall = std::ranges::is_sorted_until(theta); fall != theta.end()) {
    throw InputError("schedule '{}': control points must not fall, but {} follows {}", spec, *fall,
                     fall[-1]);
  }
  require_two(spec, theta);
  return theta;
}

std::vector<double> parse_betas(std::string_view spec, int timesteps) {
  std::vector<double> betas = parse_list(spec);
  if (std::ssize(betas) == timesteps) return betas;
  throw InputError("schedule '{}' has {} betas, but diffusion.timesteps is {}", short_name(spec),
                   betas.size(), timesteps);
}

}  // namespace

Schedule make_schedule(std::string_view spec, int timesteps, std::string_view spectrum) {
  std::string name = schedule_of(spec);
  if (name.starts_with(kSplinePrefix)) {
    return {Ladder(spline_betas(parse_control_points(name), timesteps))};
  }
  if (name.starts_with(kLogSnrPrefix)) return {log_snr_ladder(parse_log_snr(name), timesteps)};
  if (lists_betas(name)) return {Ladder(parse_betas(name, timesteps))};
  if (betas_format(name) != BetasFormat::none) return {Ladder(read_betas(name))};
  if (name == kConstantRate && !spectrum.empty()) name += fmt::format(":{}", spectrum);
  const auto& [formula, values] =
      choose("schedule", name, named_schedules(),
             ", spline:1e-4,1e-3,..., log-snr:10,0,..., a .json or .npy file, a preset "
             "of configs/methods or, in a run, best");
  try {
    return {formula.make(timesteps, values), formula.kind};
  } catch (const InputError& error) {
    throw InputError("schedule '{}': {}", name, error.what());
  }
}

std::string spline_spec(std::span<const double> theta) {
  return fmt::format("{}{}", kSplinePrefix, fmt::join(theta, ","));
}

std::string log_snr_spec(std::span<const double> points) {
  return fmt::format("{}{}", kLogSnrPrefix, fmt::join(points, ","));
}

}  // namespace shape::process
