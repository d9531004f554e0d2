#include "images/array_block.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include <fmt/ranges.h>

#include "base/error.hpp"

namespace shape::images {
namespace {

using Kind = ElementType::Kind;

/// IEEE 754's 16 bits: a sign, 5 of exponent and 10 of fraction.
struct Half {
  uint16_t bits;

  explicit operator double() const {
    const uint32_t rest = bits & 0x7FFF;
    const float size = rest < 0x400     ? rest * 0x1p-24F
                       : rest < 0x7C00  ? std::bit_cast<float>((rest << 13) + ((127 - 15) << 23))
                       : rest == 0x7C00 ? INFINITY
                                        : NAN;
    return bits >> 15 ? -size : size;
  }
};

/// Calls `use` with a function that gives the element at an offset, compiled for their type.
void with_elements(std::string_view elements, const ElementType& type, const auto& use) {
  const auto as = [&]<typename Stored>(Stored) {
    use([data = elements.data()](int64_t offset) {
      Stored value;
      std::memcpy(&value, data + offset * sizeof value, sizeof value);
      return static_cast<double>(value);
    });
  };
  const bool is_real = type.kind == Kind::real;
  const bool is_signed = type.kind == Kind::signed_integer;
  switch (type.bytes) {
    case 1:
      return is_signed ? as(int8_t{}) : as(uint8_t{});
    case 2:
      return is_real ? as(Half{}) : is_signed ? as(int16_t{}) : as(uint16_t{});
    case 4:
      return is_real ? as(float{}) : is_signed ? as(int32_t{}) : as(uint32_t{});
    default:
      return is_real ? as(double{}) : is_signed ? as(int64_t{}) : as(uint64_t{});
  }
}

std::string in_host_order(std::string elements, const ElementType& type) {
  if (!type.big_endian) return elements;
  for (auto at = elements.begin(); at != elements.end(); at += type.bytes) {
    std::reverse(at, at + type.bytes);
  }
  return elements;
}

std::vector<int64_t> shape_of(const Slab& slab, const Array& array) {
  std::vector<int64_t> shape = array.shape;
  if (slab.axis >= 0) shape[slab.axis] = slab.count;
  return shape;
}

std::vector<int64_t> strides_of(const std::vector<int64_t>& shape, bool fortran_order,
                                int64_t step = 1) {
  std::vector<int64_t> strides(shape.size());
  for (size_t i = 0; i < shape.size(); ++i) {
    const size_t axis = fortran_order ? i : shape.size() - 1 - i;
    strides[axis] = step;
    step *= shape[axis];
  }
  return strides;
}

}  // namespace

Block::Block(const Array& array, const Layout& layout, const Slab& slab, std::string elements)
    : array_(array),
      layout_(layout),
      slab_(slab),
      elements_(in_host_order(std::move(elements), array.type)),
      strides_(strides_of(shape_of(slab, array), array.fortran_order)) {
  if (layout.shape.size() == array.shape.size()) return;
  // A row unfolds as reshape() would have it, whatever the order in the file.
  const int64_t between_rows = strides_[0];
  strides_ = strides_of(layout.shape, false, strides_[1]);
  strides_[0] = between_rows;
}

int64_t Block::stride(char letter) const {
  return layout_.axis(letter) < 0 ? 0 : strides_[layout_.axis(letter)];
}

void Block::refuse(int64_t offset, double value, std::string_view rule) const {
  const std::vector<int64_t> shape = shape_of(slab_, array_);
  std::vector<int64_t> place = strides_of(shape, array_.fortran_order);
  for (size_t axis = 0; axis < place.size(); ++axis)
    place[axis] = offset / place[axis] % shape[axis];
  if (slab_.axis >= 0) place[slab_.axis] += slab_.first;
  throw InputError("{}[{}] is {}, but {}", array_.name(), fmt::join(place, ", "), value, rule);
}

template <typename Value>
Raster<Value> Block::gather(int64_t index) const {
  const int height = layout_.length('H');
  const int width = layout_.length('W');
  const int channels = layout_.length('C');
  const int64_t start = (index - slab_.first) * stride('N');
  const int64_t down = stride('H');
  const int64_t across = stride('W');
  const int64_t deep = stride('C');
  Raster<Value> image{height, width, channels, std::vector<Value>(height * width * channels)};
  const auto fill = [&](const auto& value_at) {
    Value* out = image.pixels.data();
    for (int y = 0; y < height; ++y) {
      for (int x = 0; x < width; ++x) {
        for (int c = 0; c < channels; ++c)
          *out++ = value_at(start + y * down + x * across + c * deep);
      }
    }
  };
  if (array_.type.is_byte()) {
    fill(
        [bytes = elements_.data()](int64_t offset) { return static_cast<uint8_t>(bytes[offset]); });
    return image;
  }
  with_elements(elements_, array_.type, [&](const auto& element) {
    fill([&](int64_t offset) {
      const double value = element(offset);
      if constexpr (std::is_integral_v<Value>) {
        if (!is_level(value)) {
          refuse(offset, value, ":pixels takes whole numbers from 0 to 255");
        }
      } else if (!(std::abs(value) <= std::numeric_limits<float>::max())) {
        refuse(offset, value, "every value must be finite in float32");
      }
      return static_cast<Value>(value);
    });
  });
  return image;
}

Image Block::image(int64_t index) const { return gather<uint8_t>(index); }

Field Block::field(int64_t index) const { return gather<float>(index); }

std::vector<double> to_labels(const Array& array, std::string elements) {
  elements = in_host_order(std::move(elements), array.type);
  std::vector<double> labels(elements.size() / array.type.bytes);
  with_elements(elements, array.type, [&](const auto& element) {
    for (size_t i = 0; i < labels.size(); ++i) labels[i] = element(i);
  });
  for (size_t i = 0; i < labels.size(); ++i) {
    if (std::isfinite(labels[i]) && labels[i] == std::floor(labels[i])) continue;
    throw InputError("{}[{}] is {}, but a label is a whole number", array.name(), i, labels[i]);
  }
  return labels;
}

}  // namespace shape::images
