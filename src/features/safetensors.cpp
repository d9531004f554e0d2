// The format is the length of a JSON header, that header, and then the tensors' bytes.
#include "features/safetensors.hpp"

#include <nlohmann/json.hpp>

#include "features/byte_reader.hpp"

namespace shape::features {
namespace {

constexpr size_t kMostHeaderBytes = 2'000'000;

/// The library would convert fractions and negative numbers without a word.
uint64_t whole_number(const nlohmann::json& number) {
  if (!number.is_number_unsigned()) throw InputError("its header is damaged");
  return number;
}

StoredTensor find_tensor(const std::string& name, const nlohmann::json& entry, ByteReader data,
                         size_t element_bytes) {
  const auto& shape = entry.at("shape").get_ref<const nlohmann::json::array_t&>();
  if (shape.size() > kMostDimensions) {
    throw InputError("{:?} has more than {} dimensions", name, kMostDimensions);
  }
  const nlohmann::json& offsets = entry.at("data_offsets");
  const size_t begin = data.take(whole_number(offsets.at(0))).size();
  StoredTensor tensor{data.take(whole_number(offsets.at(1)) - begin)};

  // Dividing cannot overflow, as multiplying the sizes could.
  uint64_t left = tensor.bytes.size();
  for (const nlohmann::json& item : shape) {
    const uint64_t size = whole_number(item);
    left = size > 0 && left % size == 0 ? left / size : 0;
    tensor.sizes.push_back(size);
    tensor.strides.push_back(left / element_bytes);
  }
  if (left != element_bytes) throw InputError("{:?} does not fit its bytes", name);
  return tensor;
}

}  // namespace

std::map<std::string, TypedTensor> list_safetensors(std::string_view bytes) {
  ByteReader reader(bytes);
  const auto header_size = reader.read<uint64_t>();
  if (!reader.rest().starts_with('{')) throw InputError("it is not in the safetensors format");
  if (header_size > kMostHeaderBytes) {
    throw InputError("its header is over the limit of {} MB", kMostHeaderBytes / 1'000'000);
  }
  try {
    const auto header = nlohmann::json::parse(reader.take(header_size));
    std::map<std::string, TypedTensor> tensors;
    size_t used = 0;
    for (const auto& [name, entry] : header.items()) {
      if (name == "__metadata__") continue;
      auto& [type, tensor] = tensors[name] = {entry.at("dtype")};
      if (type != "F32" && type != "F16" && type != "BF16") continue;
      tensor = find_tensor(name, entry, reader, type == "F32" ? 4 : 2);
      used += tensor.bytes.size();
      if (used > reader.rest().size()) throw InputError("its tensors overlap");
    }
    return tensors;
  } catch (const nlohmann::json::exception&) {
    throw InputError("its header is damaged");
  }
}

StoredTensors parse_safetensors(std::string_view bytes) {
  StoredTensors tensors;
  for (const auto& [name, typed] : list_safetensors(bytes)) {
    if (typed.type == "F32") tensors[name] = typed.tensor;
  }
  return tensors;
}

}  // namespace shape::features
