#include "images/array.hpp"

#include <numeric>

namespace shape::images {

double Array::elements() const {
  return std::accumulate(shape.begin(), shape.end(), 1.0, std::multiplies());
}

int64_t Array::stretches(int axis) const {
  if (axis < 0) return 1;
  const auto at = shape.begin() + axis;
  return fortran_order ? std::accumulate(at + 1, shape.end(), int64_t{1}, std::multiplies())
                       : std::accumulate(shape.begin(), at, int64_t{1}, std::multiplies());
}

}  // namespace shape::images
