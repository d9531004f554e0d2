#pragma once

#include <vector>

#include <ATen/core/Tensor.h>

#include "data/dataset.hpp"
#include "device/device.hpp"

namespace shape::testing {

/// CPU tensors with the CUDA kernels' source run on the host.
device::Device emulated_gpu(at::ScalarType precision = at::kFloat);

/// That, the CPU's own kernels in float32, and this machine's GPU if it has one. With
/// SHAPE_REQUIRE_GPU set, it must.
std::vector<device::Device> kernel_devices(at::ScalarType precision = at::kFloat);

/// Those and the reference.
std::vector<device::Device> all_devices();

/// ‖actual − expected‖ / ‖expected‖, in float64.
double relative_error(const at::Tensor& actual, const at::Tensor& expected);

/// Seeded standard normal values on the CPU.
at::Tensor gaussian(at::IntArrayRef shape, uint32_t seed);

/// Smooth colour images of 8 × 8 pixels.
data::Dataset tiny_dataset(const device::Device& device, int count = 40);

/// A U-Net with one of everything.
inline const NetworkSettings kTinyNetwork{.channels = 8,
                                          .multipliers = {1, 2},
                                          .blocks = 1,
                                          .attention_levels = {1},
                                          .head_channels = 8,
                                          .groups = 4,
                                          .patch = 2};

}  // namespace shape::testing
