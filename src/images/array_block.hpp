#pragma once

#include <string>
#include <vector>

#include "images/array_layout.hpp"
#include "images/image.hpp"

namespace shape::images {

/// Whether a byte can hold it.
inline bool is_level(double value) {
  return value >= 0 && value <= 255 && value == static_cast<int>(value);
}

/// Some consecutive images of an array, as the file has them. Indices are the whole array's.
class Block {
 public:
  Block(const Array& array, const Layout& layout, const Slab& slab, std::string elements);

  /// These throw InputError, naming the element, for one that their type cannot hold.
  Image image(int64_t index) const;
  Field field(int64_t index) const;

 private:
  template <typename Value>
  Raster<Value> gather(int64_t index) const;
  int64_t stride(char letter) const;
  [[noreturn]] void refuse(int64_t offset, double value, std::string_view rule) const;

  const Array& array_;
  const Layout& layout_;
  Slab slab_;
  std::string elements_;
  std::vector<int64_t> strides_;  ///< along the layout's axes, in elements
};

/// A whole array of labels. Throws InputError unless they are whole numbers.
std::vector<double> to_labels(const Array& array, std::string elements);

}  // namespace shape::images
