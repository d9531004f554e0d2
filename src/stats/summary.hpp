#pragma once

#include <cmath>
#include <span>

namespace shape::stats {

struct Summary {
  int count = 0;
  double mean = NAN;
  double deviation = NAN;  ///< the sample's standard deviation; needs two values

  double standard_error() const { return deviation / std::sqrt(count); }
};

Summary summarise(std::span<const double> values);

}  // namespace shape::stats
