#pragma once

#include <filesystem>
#include <string>

// Stand-ins for the published weights, in their formats. The values are random and fixed, and
// scaled so that features still depend on the picture after the last layer.
namespace shape::testing {

/// The whole network, about 90 MB.
void write_random_inception(const std::filesystem::path& path);

/// Two layers of 128 channels, so there are 128 features.
void write_tiny_dinov2(const std::filesystem::path& path);

/// As Python 2 wrote a state_dict from a GPU: "w" is a Parameter, the transpose of a 2 × 2 matrix
/// that starts at its storage's second element, and "n" is a counter.
std::string old_state_dict();

/// The same tensors.
std::string small_safetensors();

/// Two small tensors, in the opcodes that Python 3 uses.
std::string new_state_dict();

/// The bytes of numbers, as these formats store them.
template <typename... Numbers>
std::string raw(Numbers... numbers) {
  return (std::string(reinterpret_cast<const char*>(&numbers), sizeof numbers) + ...);
}

}  // namespace shape::testing
