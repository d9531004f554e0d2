#pragma once

#include <optional>

#include <ATen/core/Tensor.h>

#include "device/device.hpp"

// Convolutions of N × C × H × W images, differentiable twice in every tensor.
namespace shape::ops {

using Optional = std::optional<at::Tensor>;

/// x ∗ filters + bias + residual. Filters of 1 × 1 or 3 × 3 keep the image's size, and with a
/// stride of 2 the latter halve it.
at::Tensor convolve(const device::Device& device, const at::Tensor& x, const at::Tensor& filters,
                    const Optional& bias, const Optional& residual = {}, int stride = 1);

/// The same 3 × 3 convolution of `x` with each pixel made four.
at::Tensor convolve_doubled(const device::Device& device, const at::Tensor& x,
                            const at::Tensor& filters, const Optional& bias);

}  // namespace shape::ops
