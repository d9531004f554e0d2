#pragma once

#include <ATen/core/Tensor.h>

#include "device/device.hpp"

namespace shape::ops {

/// softmax(q·kᵀ / √width)·v among each image's pixels, for each head. The channels of the
/// N × 3C × H × W `inputs` are all heads' queries, then keys, then values; the result has C.
at::Tensor attention(const device::Device& device, const at::Tensor& inputs, int heads);

}  // namespace shape::ops
