#pragma once

#include "features/stored_tensors.hpp"

namespace shape::features {

struct TypedTensor {
  std::string type;
  StoredTensor tensor;  ///< empty unless the type is F32, F16 or BF16
};

/// Every tensor in a safetensors file's bytes. Throws InputError with the cause.
std::map<std::string, TypedTensor> list_safetensors(std::string_view bytes);

}  // namespace shape::features
