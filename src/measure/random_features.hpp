#pragma once

#include <array>
#include <functional>
#include <vector>

#include <ATen/core/Tensor.h>

#include "device/device.hpp"
#include "features/extractor.hpp"

namespace shape::measure {

/// Two tables that need no download: a fixed, untrained network's three ReLU layers, each averaged
/// over the image, and then sparsity(). It takes any number of channels, and float data with their
/// `units`.
class RandomFeatures final : public features::Extractor {
 public:
  static constexpr std::array kWidths = {32, 48, 64};
  /// The first table's.
  static constexpr int kColumns = kWidths[0] + kWidths[1] + kWidths[2];

  RandomFeatures(const device::Device& device, int image_channels, at::Tensor units = {});

  /// Gives the images numbered from `first`, as networks take them: N × C × H × W.
  using Source = std::function<at::Tensor(int first, int count)>;

  std::vector<at::Tensor> of_floats(const Source& images, int count, int batch) const;
  std::vector<at::Tensor> operator()(const at::Tensor& pictures) const override;

  /// The Fréchet distance, with each feature standardised by the real images.
  static double distance(const at::Tensor& real, const at::Tensor& generated);

 private:
  at::Tensor layer_means(const at::Tensor& images) const;

  std::vector<at::Tensor> filters_;
  at::Tensor units_;
};

}  // namespace shape::measure
