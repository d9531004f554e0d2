#include "bayes/warp.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/error.hpp"

namespace shape::bayes {
namespace {

/// The distance from the best score to the upper quartile or, if they tie, to the next score.
double typical_excess(const std::vector<double>& sorted) {
  const auto quartile = sorted.begin() + 3 * (std::ssize(sorted) - 1) / 4;
  const auto above = std::upper_bound(quartile, sorted.end(), sorted.front());
  return above == sorted.end() ? 1 : *above - sorted.front();
}

/// The identity up to 1; from there it bends smoothly and creeps towards 2.
double compress(double excess) { return excess <= 1 ? excess : 2 - 1 / (1 + std::log(excess)); }

}  // namespace

Vector warp_scores(const Vector& scores) {
  std::vector<double> sorted;
  for (const double score : scores) {
    if (std::isfinite(score)) sorted.push_back(score);
  }
  if (sorted.empty()) throw Error("the optimiser needs at least one trial with a score");
  std::ranges::sort(sorted);

  const double unit = typical_excess(sorted);
  const auto warp = [&](double score) {
    // Rounding to a grid removes the last bits, in which rescaled scores would differ.
    return std::round(compress((score - sorted.front()) / unit) * 0x1p24) * 0x1p-24;
  };
  const double failure = std::max(1.0, warp(sorted.back()));
  Vector warped =
      scores.unaryExpr([&](double score) { return std::isfinite(score) ? warp(score) : failure; });

  warped.array() -= warped.mean();
  const double spread = std::sqrt(warped.squaredNorm() / warped.size());
  if (spread > 0) warped /= spread;
  return warped;
}

}  // namespace shape::bayes
