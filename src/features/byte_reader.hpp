#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "base/error.hpp"

namespace shape::features {

static_assert(std::endian::native == std::endian::little, "weights are stored little-endian");

/// Reads bytes in order, and throws InputError instead of passing their end.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  std::string_view rest() const { return rest_; }

  /// The next `count` elements of `size` bytes each.
  std::string_view take(uint64_t count, uint64_t size = 1) {
    if (count > rest_.size() / size) throw InputError("it is cut off");
    const std::string_view taken = rest_.substr(0, count * size);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  /// Up to a newline, which is dropped.
  std::string_view line() {
    const std::string_view text = take(rest_.find('\n'));
    take(1);
    return text;
  }

  template <typename Number>
  Number read() {
    Number number{};
    const std::string_view bytes = take(sizeof number);
    std::memcpy(&number, bytes.data(), bytes.size());
    return number;
  }

 private:
  std::string_view rest_;
};

}  // namespace shape::features
