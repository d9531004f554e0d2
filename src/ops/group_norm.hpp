#pragma once

#include <optional>

#include <ATen/core/Tensor.h>

#include "device/device.hpp"

namespace shape::ops {

struct GroupNormOptions {
  int groups = 32;
  bool silu = true;
  kernels::Dropout dropout;
  float epsilon = 1e-6F;
};

/// dropout(silu(group_norm(x + shift))), differentiable twice in all three tensors.
/// `x` is N × C × H × W, and `shift` is N × C or 1 × C. `affine` holds C gains and then C biases,
/// or a row of them for each example.
/// It is one kernel for each derivative if the device says so, and otherwise ATen's operations.
at::Tensor group_norm(const device::Device& device, const at::Tensor& x, const at::Tensor& affine,
                      const std::optional<at::Tensor>& shift, const GroupNormOptions& options);

struct NormalisedBranch {
  at::Tensor normalised;
  at::Tensor input;  ///< for the residual connection
};

/// The start of a residual branch: `x`, with the channels of `tail` after its own, and the
/// group_norm of that. The norm's kernels also do the concatenation, and add and split the two
/// gradients. Differentiable twice only if the device is for second derivatives.
NormalisedBranch group_norm_branch(const device::Device& device, const at::Tensor& x,
                                   const std::optional<at::Tensor>& tail, const at::Tensor& affine,
                                   const GroupNormOptions& options);

}  // namespace shape::ops
