#include "stats/summary.hpp"

#include <numeric>

namespace shape::stats {

Summary summarise(std::span<const double> values) {
  Summary summary{.count = static_cast<int>(values.size())};
  if (summary.count == 0) return summary;
  summary.mean = std::accumulate(values.begin(), values.end(), 0.0) / summary.count;
  if (summary.count == 1) return summary;
  double squares = 0;
  for (const double value : values) squares += std::pow(value - summary.mean, 2);
  summary.deviation = std::sqrt(squares / (summary.count - 1));
  return summary;
}

}  // namespace shape::stats
