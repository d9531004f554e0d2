#pragma once

#include <functional>
#include <memory>
#include <vector>

#include <ATen/core/Tensor.h>

#include "base/settings.hpp"
#include "device/device.hpp"
#include "nets/layout.hpp"

namespace shape::nets {

/// A flat buffer as the parameters of one forward pass.
class Weights {
 public:
  /// `gradients`, if any, gets each bucket as soon as the backward pass has all of it.
  Weights(const Layout& layout, const at::Tensor& flat,
          device::GradientBuffer* gradients = nullptr);
  /// From a tensor for each bucket, which may have gradients of its own.
  Weights(const Layout& layout, std::vector<at::Tensor> buckets);

  at::Tensor operator[](const Parameter& parameter);

 private:
  const Layout& layout_;
  std::vector<at::Tensor> buckets_;
  device::GradientBuffer* gradients_ = nullptr;
  std::vector<std::vector<at::Tensor>> pieces_;
};

/// What one forward pass runs with.
struct Pass {
  const device::Device& device;
  Weights weights;
  /// The address of the dropout masks, whose `step` is null outside training.
  kernels::Dropout dropout;
  /// For a network with classes: each example's, as int32. The number of classes stands for none,
  /// which is what all have if this is left undefined.
  at::Tensor labels;
};

/// The network F(x, condition). It holds no weights, so lanes and averages share one.
class Backbone {
 public:
  virtual ~Backbone() = default;

  virtual const Layout& layout() const = 0;

  /// `x` is N × C × H × W, and `condition` has N numbers or one for all. Float32 in and out.
  /// With a learned variance, the output has C more channels.
  virtual at::Tensor forward(Pass& pass, const at::Tensor& x,
                             const at::Tensor& condition) const = 0;
};

/// The network that `settings` describe, for images of any size. `classes` is 0 without labels.
std::unique_ptr<Backbone> make_backbone(const NetworkSettings& settings, int image_channels,
                                        int classes = 0);

/// It pads the height and width of images to multiples of this.
int size_multiple(const NetworkSettings& settings);

}  // namespace shape::nets
