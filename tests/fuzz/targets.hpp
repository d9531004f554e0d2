#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"

namespace shape::fuzz {

/// A parser that must give a result or an InputError, whatever its input.
struct Target {
  std::string name;
  std::vector<std::string> (*seeds)();  ///< inputs that it accepts
  void (*read)(std::string_view input);

  /// Lets every other exception through.
  bool accepts(std::string_view input) const {
    try {
      read(input);
      return true;
    } catch (const InputError&) {
      return false;
    }
  }
};

/// For what must hold of every result.
inline void require(bool holds, std::string_view promise) {
  if (!holds) throw Error("broken promise: {}", promise);
}

std::vector<Target> image_targets();
std::vector<Target> text_targets();
std::vector<Target> weight_targets();

inline std::vector<Target> all_targets() {
  std::vector<Target> all;
  for (const auto& some : {image_targets(), text_targets(), weight_targets()}) {
    all.insert(all.end(), some.begin(), some.end());
  }
  return all;
}

}  // namespace shape::fuzz
