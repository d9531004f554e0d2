#include "stats/correlation.hpp"

#include <algorithm>
#include <numeric>
#include <vector>

namespace shape::stats {
namespace {

/// Twice each value's rank less the mean rank.
std::vector<double> centred_ranks(const std::vector<double>& values) {
  std::vector<double> ranks(values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    for (const double other : values) ranks[i] += (values[i] > other) - (values[i] < other);
  }
  return ranks;
}

double dot(const std::vector<double>& a, const std::vector<double>& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

}  // namespace

Correlation spearman(std::span<const double> x, std::span<const double> y) {
  std::vector<double> first;
  std::vector<double> second;
  for (size_t i = 0; i < x.size(); ++i) {
    if (std::isnan(x[i]) || std::isnan(y[i])) continue;
    first.push_back(x[i]);
    second.push_back(y[i]);
  }
  first = centred_ranks(first);
  second = centred_ranks(second);
  const int count = static_cast<int>(first.size());
  const double rho = dot(first, second) / std::sqrt(dot(first, first) * dot(second, second));
  if (std::isnan(rho)) return {.count = count};
  if (count <= 3) return {count, rho, -1, 1};

  // Fisher's transform with Bonett and Wright's variance. Few ranks make ρ move in steps, and each
  // end starts half a step out: without that, a perfect order of five would claim certainty.
  const double half_step = 6 / (std::pow(count, 3) - count);
  const double margin = 1.96 * std::sqrt((1 + rho * rho / 2) / (count - 3));
  const auto end = [&](double side) {
    return std::tanh(std::atanh(std::clamp(rho + side * half_step, -1.0, 1.0)) + side * margin);
  };
  return {count, rho, end(-1), end(1)};
}

}  // namespace shape::stats
