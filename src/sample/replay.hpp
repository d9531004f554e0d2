#pragma once

#include <functional>

#include <ATen/core/Tensor.h>

#include "device/device.hpp"

namespace shape::sample {

using Network = std::function<at::Tensor(const at::Tensor& input, const at::Tensor& condition,
                                         const at::Tensor& labels)>;

/// `network` as a graph, where the device has them, for inputs of the size that comes first. Its
/// result lasts until the next call. The first replay is checked against an ordinary call.
Network replaying(const device::Device& device, Network network);

}  // namespace shape::sample
