#include "base/npy.hpp"

#include <algorithm>
#include <charconv>

#include "base/error.hpp"

namespace shape {
namespace {

constexpr uint32_t kMostHeaderBytes = 65'535;

void require_sound(bool sound) {
  if (!sound) throw InputError("its .npy header is damaged or cut short");
}

/// The value of `key` in a Python dictionary, and all that follows it.
std::string_view value_of(std::string_view key, std::string_view dictionary) {
  const std::string quoted = fmt::format("'{}':", key);
  const size_t at = dictionary.rfind(quoted);
  require_sound(at != std::string_view::npos);
  return dictionary.substr(at + quoted.size());
}

std::vector<int64_t> parse_tuple(std::string_view text) {
  const auto consume = [&](char letter) {
    const bool found = text.starts_with(letter);
    text.remove_prefix(found ? 1 : 0);
    return found;
  };
  require_sound(consume('('));
  std::vector<int64_t> numbers;
  while (!consume(')')) {
    int64_t number = 0;
    const auto [end, failure] = std::from_chars(text.begin(), text.end(), number);
    require_sound(failure == std::errc() && number >= 0);
    numbers.push_back(number);
    text = {end, text.end()};
    consume('L');  // Python 2's long integers
    require_sound(consume(',') || text.starts_with(')'));
  }
  return numbers;
}

}  // namespace

NpyHeader read_npy_header(const std::function<std::string(size_t)>& take) {
  const auto take_all = [&](size_t size) {
    std::string bytes = take(size);
    require_sound(bytes.size() == size);
    return bytes;
  };
  if (take(kNpyMagic.size()) != kNpyMagic) throw InputError("it is not a .npy file");
  const size_t length_bytes = take_all(2)[0] == 1 ? 2 : 4;
  uint32_t length = 0;
  take_all(length_bytes).copy(reinterpret_cast<char*>(&length), length_bytes);
  require_sound(length <= kMostHeaderBytes);
  std::string dictionary = take_all(length);
  std::erase(dictionary, ' ');
  std::ranges::replace(dictionary, '"', '\'');

  const std::string_view type = value_of("descr", dictionary);
  const std::string_view order = value_of("fortran_order", dictionary);
  require_sound(order.starts_with("True") || order.starts_with("False"));
  return {std::string(type.starts_with('\'') ? type.substr(1, type.find('\'', 1) - 1) : ""),
          order.starts_with("True"), parse_tuple(value_of("shape", dictionary))};
}

}  // namespace shape
