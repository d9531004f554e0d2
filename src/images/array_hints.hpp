#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace shape::images {

/// What a user says of arrays after a path, as in `fields.h5:vorticity:NCHW`.
struct ArrayHints {
  std::string images;        ///< the array's name
  std::string labels;        ///< `labels=NAME`
  std::string axes;          ///< such as `NCHW`
  std::vector<int64_t> row;  ///< what a flat row unfolds to, such as `3x32x32`
  bool pixels = false;       ///< `pixels`: whole numbers from 0 to 255 are pictures

  bool operator==(const ArrayHints&) const = default;
};

/// `text` has a colon before each hint.
ArrayHints parse_hints(std::string_view text);

}  // namespace shape::images
