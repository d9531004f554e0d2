#pragma once

#include <ATen/core/Tensor.h>

#include "device/device.hpp"

// What a transformer does between its products. Tokens are the pixels of N × C × H × W images.
// Each operation is one kernel each way; second derivatives are ATen's.
namespace shape::ops {

/// A layer's output on its way into the residual stream. `gate` is N × C or 1 × C.
struct Branch {
  at::Tensor values;
  at::Tensor gate;
};

struct Joined {
  at::Tensor stream;      ///< x + gate·values
  at::Tensor normalised;  ///< layer_norm(stream)·(1 + scale) + shift
};

/// Ends one layer and begins the next. `shift` and `scale` are N × C or 1 × C.
Joined join(const device::Device& device, const at::Tensor& x, const Branch& branch,
            const at::Tensor& shift, const at::Tensor& scale);

/// In its approximation by tanh.
at::Tensor gelu(const device::Device& device, const at::Tensor& x);

}  // namespace shape::ops
