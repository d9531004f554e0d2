#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace shape::features {

constexpr size_t kMostDimensions = 8;

/// A float32 tensor where it lies in a file's bytes, which must outlive it.
struct StoredTensor {
  std::string_view bytes;  ///< from its first element to its last; not aligned
  std::vector<int64_t> sizes;
  std::vector<int64_t> strides;
};

using StoredTensors = std::map<std::string, StoredTensor>;

// Each finds the float32 tensors in a file's bytes, or throws InputError with the cause.

/// What torch.save wrote for a dictionary of tensors before it used zip archives.
StoredTensors parse_legacy_torch(std::string_view bytes);
StoredTensors parse_safetensors(std::string_view bytes);

}  // namespace shape::features
