#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include <ATen/core/Tensor.h>

namespace shape::features {

/// Turns pictures into one or more tables of features, a row a picture. Any thread may call it.
class Extractor {
 public:
  virtual ~Extractor() = default;

  /// `pictures` is uint8, N × H × W × C, grey or RGB, on any device. Results are float32 on the
  /// CPU.
  virtual std::vector<at::Tensor> operator()(const at::Tensor& pictures) const = 0;
};

/// Two tables: 2,048 pooled features, then sFID's 2,023 spatial ones.
std::unique_ptr<Extractor> load_inception(c10::Device where, const std::filesystem::path& weights);

/// One table: the class token after the last LayerNorm. Pictures are resized to `grid` patches a
/// side.
std::unique_ptr<Extractor> load_dinov2(c10::Device where, const std::filesystem::path& weights,
                                       int grid);

}  // namespace shape::features
