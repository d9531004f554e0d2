#include "bayes/improvement.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include <unsupported/Eigen/SpecialFunctions>

namespace shape::bayes {
namespace {

constexpr double kPeakDensity = std::numbers::inv_sqrtpi / std::numbers::sqrt2;

/// Below this, φ(z) + z·Φ(z) starts to cancel and soon underflows.
constexpr double kFarTail = -25;

/// A term whose density is e⁻²⁵ of the leading term's, or less, is not worth an erfc.
constexpr double kNegligibleExponent = -25;

using Array = Eigen::ArrayXd;

struct Normal {
  Array density;      ///< φ(z)
  Array probability;  ///< Φ(z)
  Array improvement;  ///< φ(z) + z·Φ(z)
};

Normal normal_at(const Array& z) {
  Normal normal{kPeakDensity * (-0.5 * z.square()).exp(), 0.5 * (-z / std::numbers::sqrt2).erfc()};
  normal.improvement = normal.density + z * normal.probability;
  return normal;
}

/// From the asymptotic series of Mills's ratio, and multiplied by exp(leading² / 2).
Normal rescaled_tail_at(const Array& z, double leading) {
  const Array density = kPeakDensity * ((leading - z) * (leading + z) / 2).exp();
  const Array w = z.square().inverse();
  const Array ratio = w * (1 - 3 * w * (1 - 5 * w * (1 - 7 * w * (1 - 9 * w))));
  return {density, density * (ratio - 1) / z, density * ratio};
}

}  // namespace

LogImprovement log_mean_improvement(const Vector& margins, double deviation) {
  const double leading = std::min(0.0, margins.maxCoeff() / deviation);
  const bool far = leading < kFarTail;

  const double least = std::min(
      margins.maxCoeff(), -deviation * std::sqrt(leading * leading - 2 * kNegligibleExponent));
  Eigen::ArrayXi counted(margins.size());
  int count = 0;
  for (int i = 0; i < margins.size(); ++i) {
    counted[count] = i;
    count += static_cast<int>(margins[i] >= least);
  }
  const Array z = margins(counted.head(count)) * (1 / deviation);
  const Normal normal = far ? rescaled_tail_at(z, leading) : normal_at(z);

  const double total = deviation * normal.improvement.sum();
  LogImprovement result{
      .value = std::log(total / margins.size()) - (far ? leading * leading / 2 : 0),
      .by_margin = Vector::Zero(margins.size()),
      .by_deviation = normal.density.sum() / total};
  result.by_margin(counted.head(count)) = normal.probability * (1 / total);
  return result;
}

}  // namespace shape::bayes
