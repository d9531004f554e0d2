#include "bayes/sobol.hpp"

#include <array>
#include <numbers>
#include <vector>

#include <boost/math/special_functions/erf.hpp>
#include <boost/random/sobol.hpp>

namespace shape::bayes {
namespace {

/// A random affine map of binary digits in which each digit affects only less significant ones.
/// It makes every point uniform and keeps the sequence evenly spread.
class Scramble {
 public:
  explicit Scramble(RandomStream& random) : shift_(random.bits()) {
    for (size_t digit = 0; digit < flips_.size(); ++digit) {
      flips_[digit] = (random.bits() | kLeadingDigit) >> digit;
    }
  }

  double operator()(uint32_t digits) const {
    uint32_t scrambled = shift_;
    for (size_t digit = 0; digits != 0; ++digit, digits <<= 1) {
      if ((digits & kLeadingDigit) != 0) scrambled ^= flips_[digit];
    }
    return (scrambled + 0.5) * 0x1p-32;
  }

 private:
  static constexpr uint32_t kLeadingDigit = 1U << 31;

  uint32_t shift_;
  std::array<uint32_t, 32> flips_{};
};

}  // namespace

Matrix sobol_points(int dimension, int first, int count, RandomKey key) {
  RandomStream random(key);
  std::vector<Scramble> scrambles;
  scrambles.reserve(dimension);
  for (int axis = 0; axis < dimension; ++axis) scrambles.emplace_back(random);

  // Boost leaves out point 0, the origin; without it the first 2ᵐ points would not be balanced.
  boost::random::sobol_engine<uint32_t, 32> engine(dimension);
  if (first > 0) engine.seed(first - 1);
  Matrix points(dimension, count);
  for (int i = 0; i < count; ++i) {
    for (int axis = 0; axis < dimension; ++axis) {
      points(axis, i) = scrambles[axis](first + i == 0 ? 0 : engine());
    }
  }
  return points;
}

Matrix sobol_normals(int dimension, int count, RandomKey key) {
  return sobol_points(dimension, 0, count, key).unaryExpr([](double share) {
    return -std::numbers::sqrt2 * boost::math::erfc_inv(2 * share);
  });
}

}  // namespace shape::bayes
