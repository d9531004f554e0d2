#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include <ATen/core/Tensor.h>

#include "features/stored_tensors.hpp"

namespace shape::features {

/// A network's weights, on the CPU. Every failure is an InputError that names the file.
class WeightFile {
 public:
  /// In a shape, any size but 0.
  static constexpr int64_t kAny = -1;

  WeightFile(std::filesystem::path path, StoredTensors (*parse)(std::string_view));
  WeightFile(const WeightFile&) = delete;

  bool has(const std::string& name) const { return tensors_.contains(name); }
  at::Tensor get(const std::string& name, at::IntArrayRef shape) const;

  [[noreturn]] void refuse(std::string_view cause) const;

 private:
  std::filesystem::path path_;
  std::string bytes_;
  StoredTensors tensors_;
};

}  // namespace shape::features
