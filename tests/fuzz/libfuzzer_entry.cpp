// Hands libFuzzer the target that SHAPE_FUZZ_TARGET names, after writing its seeds to the folder
// that is the first argument. Without that variable, it lists the targets.
#include <cstdint>
#include <cstdlib>

#include "base/files.hpp"
#include "base/log.hpp"
#include "fuzz/targets.hpp"

namespace {

shape::fuzz::Target chosen;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  const char* wanted = std::getenv("SHAPE_FUZZ_TARGET");
  for (const auto& target : shape::fuzz::all_targets()) {
    if (wanted == nullptr) {
      fmt::print("{}\n", target.name);
    } else if (target.name == wanted) {
      chosen = target;
    }
  }
  if (chosen.name.empty()) std::exit(wanted == nullptr ? EXIT_SUCCESS : EXIT_FAILURE);

  shape::log::set_threshold(shape::log::Level::error);
  if (*count > 1 && std::filesystem::is_directory((*arguments)[1])) {
    int index = 0;
    for (const std::string& seed : chosen.seeds()) {
      shape::publish_bytes(fmt::format("{}/seed-{}", (*arguments)[1], index++), seed);
    }
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  chosen.accepts({reinterpret_cast<const char*>(data), size});
  return 0;
}
// NOLINTEND(readability-identifier-naming)
