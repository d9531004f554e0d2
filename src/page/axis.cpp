#include "page/axis.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "page/text.hpp"

namespace shape::page {
namespace {

constexpr double kMargin = 0.04;
constexpr int kMostIntervals = 6;

/// The multiples of 1, 2 or 5 times a power of ten.
std::vector<double> even_ticks(double low, double high, double least_step) {
  const double least = std::max((high - low) / kMostIntervals, least_step);
  const double power = std::pow(10, std::floor(std::log10(least)));
  const double step = power * (least <= power       ? 1
                               : least <= 2 * power ? 2
                               : least <= 5 * power ? 5
                                                    : 10);
  std::vector<double> ticks;
  for (int64_t i = std::ceil(low / step); i * step <= high; ++i) ticks.push_back(i * step);
  return ticks;
}

std::vector<double> logarithmic_ticks(double low, double high) {
  if (high - low < 0.75) return even_ticks(std::pow(10, low), std::pow(10, high), 0);
  std::vector<double> ticks;
  if (high - low > 2.3) {
    for (const double exponent : even_ticks(low, high, 1)) ticks.push_back(std::pow(10, exponent));
    return ticks;
  }
  for (int exponent = std::floor(low); exponent <= high; ++exponent) {
    for (const double digit : {1, 2, 5}) {
      const double place = exponent + std::log10(digit);
      if (low <= place && place <= high) ticks.push_back(digit * std::pow(10, exponent));
    }
  }
  return ticks;
}

std::string label_of(double value) {
  const double size = std::abs(value);
  if (size >= 1e4 && size < 1e7) return fmt::format("{:.9g}k", value / 1e3);
  if (size == 0 || (size > 9e-4 && size < 1e4)) return fmt::format("{:.9g}", value);
  const int exponent = std::floor(std::log10(size) + 1e-12);
  return fmt::format("{:.9g}e{}", value / std::pow(10, exponent), exponent);
}

}  // namespace

// The limit leaves room for margins and differences.
bool Scale::can_show(double value) const {
  return std::abs(value) < 1e100 && (kind != logarithmic || value > 1e-100);
}

Axis::Axis(const Scale& scale, std::span<const double> values)
    : is_logarithmic_(scale.kind == Scale::logarithmic),
      start_(std::ssize(scale.rows) - 0.5),
      end_(-0.5) {
  for (const std::string& row : scale.rows)
    ticks_.push_back({double(ticks_.size()), shortened(row, 24)});
  if (!scale.rows.empty()) return;

  const auto [least, most] = std::ranges::minmax(values);
  start_ = is_logarithmic_ ? std::log10(least) : least;
  end_ = is_logarithmic_ ? std::log10(most) : most;
  double margin = kMargin * (end_ - start_);
  if (most - least <= 1e-6 * std::abs(most) + 1e-100)
    margin = is_logarithmic_ ? 0.1 : std::abs(most) < 1e-90 ? 1 : 0.1 * std::abs(most);
  start_ -= margin;
  end_ += margin;
  for (const double value : is_logarithmic_
                                ? logarithmic_ticks(start_, end_)
                                : even_ticks(start_, end_, scale.kind == Scale::whole)) {
    ticks_.push_back({value, label_of(value)});
  }
}

double Axis::position(double value) const {
  return ((is_logarithmic_ ? std::log10(value) : value) - start_) / (end_ - start_);
}

}  // namespace shape::page
