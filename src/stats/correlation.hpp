#pragma once

#include <cmath>
#include <span>

namespace shape::stats {

/// Spearman's ρ with a 95% interval. NaN if there are under two pairs or either side is constant.
struct Correlation {
  int count = 0;
  double rho = NAN;
  double low = NAN;
  double high = NAN;
};

/// Ties share their mean rank, and pairs with a NaN are left out.
Correlation spearman(std::span<const double> x, std::span<const double> y);

}  // namespace shape::stats
