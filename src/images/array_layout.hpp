#pragma once

#include <string>
#include <vector>

#include "images/array_choice.hpp"

namespace shape::images {

/// What an array's axes stand for.
struct Layout {
  std::string axes;            ///< a letter of NHWC for each
  std::vector<int64_t> shape;  ///< the array's own, or with its flat rows unfolded

  /// -1 and 1 for an axis that it lacks.
  int axis(char letter) const { return static_cast<int>(axes.find(letter)); }
  int64_t length(char letter) const { return axis(letter) < 0 ? 1 : shape[axis(letter)]; }
};

/// One for each array of a set. Throws InputError where it is not clear, or an image is too large.
std::vector<Layout> find_layouts(const Arrays& arrays, const ArrayHints& hints);

}  // namespace shape::images
