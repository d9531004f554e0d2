#include "images/array_hints.hpp"

#include <algorithm>
#include <sstream>

#include "base/error.hpp"

namespace shape::images {
namespace {

bool names_axes(std::string hint) {
  std::ranges::sort(hint);
  return hint == "HW" || hint == "CHW" || hint == "HNW" || hint == "CHNW";
}

/// Nothing unless `hint` is two or three lengths, with an x between them.
std::vector<int64_t> lengths_in(const std::string& hint) {
  constexpr size_t kMostDigits = 6;
  std::vector<int64_t> lengths;
  std::istringstream parts(hint);
  for (std::string part; std::getline(parts, part, 'x');) {
    if (part.empty() || part.size() > kMostDigits) return {};
    if (part.find_first_not_of("0123456789") != std::string::npos) return {};
    lengths.push_back(std::stoi(part));
  }
  return lengths.size() == 2 || lengths.size() == 3 ? lengths : std::vector<int64_t>();
}

std::string without_root(const std::string& name) { return name.substr(name.starts_with('/')); }

}  // namespace

ArrayHints parse_hints(std::string_view text) {
  constexpr std::string_view kLabels = "labels=";
  ArrayHints hints;
  std::istringstream parts{std::string(text)};
  for (std::string hint; std::getline(parts, hint, ':');) {
    if (hint.empty()) continue;
    if (hint == "pixels") {
      hints.pixels = true;
    } else if (hint.starts_with(kLabels)) {
      hints.labels = without_root(hint.substr(kLabels.size()));
    } else if (names_axes(hint)) {
      hints.axes = hint;
    } else if (auto lengths = lengths_in(hint); !lengths.empty()) {
      hints.row = std::move(lengths);
    } else if (hints.images.empty()) {
      hints.images = without_root(hint);
    } else {
      throw InputError(
          "the path names two arrays, \"{}\" and \"{}\". Beside one name it may have axes such as "
          ":NCHW, a row's shape such as :28x28, :labels=NAME and :pixels",
          hints.images, hint);
    }
  }
  return hints;
}

}  // namespace shape::images
