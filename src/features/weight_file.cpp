#include "features/weight_file.hpp"

#include <algorithm>
#include <cstring>

#include <ATen/ops/empty.h>
#include <fmt/ranges.h>

#include "base/error.hpp"
#include "base/files.hpp"

namespace shape::features {
namespace {

constexpr uintmax_t kMostBytes = 10'000'000'000;

}  // namespace

WeightFile::WeightFile(std::filesystem::path path, StoredTensors (*parse)(std::string_view))
    : path_(std::move(path)) {
  std::error_code unreadable;  // read_file() says why
  if (std::filesystem::file_size(path_, unreadable) > kMostBytes && !unreadable) {
    refuse(fmt::format("it is over the limit of {} GB", kMostBytes / 1e9));
  }
  bytes_ = read_file(path_);
  try {
    tensors_ = parse(bytes_);
  } catch (const InputError& cause) {
    refuse(cause.what());
  }
}

at::Tensor WeightFile::get(const std::string& name, at::IntArrayRef shape) const {
  if (!has(name)) refuse(fmt::format("it has no float32 tensor {}", name));
  const StoredTensor& tensor = tensors_.at(name);
  const auto fits = [](int64_t size, int64_t wanted) {
    return wanted == kAny ? size > 0 : size == wanted;
  };
  if (!std::ranges::equal(tensor.sizes, shape, fits)) {
    refuse(fmt::format("{} has the shape [{}] instead of [{}]", name, fmt::join(tensor.sizes, ", "),
                       fmt::join(shape, ", ")));
  }
  const at::Tensor floats = at::empty(tensor.bytes.size() / sizeof(float), at::kFloat);
  std::memcpy(floats.data_ptr(), tensor.bytes.data(), tensor.bytes.size());
  return floats.as_strided(tensor.sizes, tensor.strides).contiguous();
}

void WeightFile::refuse(std::string_view cause) const {
  throw InputError("cannot use the weights in {}: {}", path_.string(), cause);
}

}  // namespace shape::features
