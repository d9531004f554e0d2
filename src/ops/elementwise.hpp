#pragma once

#include <ATen/core/Tensor.h>

#include "device/device.hpp"

namespace shape::ops {

/// A tensor's memory as the kernels' own type.
template <typename T>
T* memory(const at::Tensor& tensor) {
  return static_cast<T*>(tensor.data_ptr());
}

/// A matrix, as a value for each channel that broadcasts over images or filters.
inline at::Tensor at_every_pixel(const at::Tensor& rows) { return rows.unsqueeze(2).unsqueeze(3); }

inline kernels::Scalar scalar_of(const at::Tensor& tensor) {
  return device::get_scalar(tensor.scalar_type());
}

/// Calls `work` for each index below `count`: in a kernel, or without kernels in a loop.
void for_each(const device::Device& device, const kernels::Elementwise& work, int64_t count);

/// Applies the planned update, and leaves the new `weights` in `working` too, in its precision.
void update(const device::Device& device, const kernels::ApplyUpdate& work,
            const at::Tensor& weights, const at::Tensor& working);

/// The Euclidean norm, as a one-element tensor. It does not depend on the number of threads, so
/// ranks that hold the same gradient take the same step.
at::Tensor norm(const at::Tensor& values);

/// Standard normal N × C × H × W noise in NHWC; image i is that of example `key.example + i`.
at::Tensor normal(const device::Device& device, RandomKey key, at::IntArrayRef shape);

}  // namespace shape::ops
