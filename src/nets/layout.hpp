#pragma once

#include <string>
#include <vector>

#include <ATen/core/Tensor.h>

#include "base/records.hpp"

namespace shape::nets {

enum class Init { zeros, ones, glorot, uniform, normal };

/// A tensor as files know it, by diffusers' name and shape.
struct Part {
  std::string name;
  std::vector<int64_t> shape;
  Init init = Init::zeros;
  float spread = 0;  ///< the bound of uniform values, or the deviation of normal ones
  int64_t offset = 0;
};

/// A tensor as the network uses it: one or more parts, stacked along their first dimension.
struct Parameter {
  int bucket = 0;
  int index = 0;  ///< within the bucket
  std::vector<int64_t> shape;
};

/// Neighbouring parameters whose gradients are handed over, and summed over ranks, together.
struct Bucket {
  int64_t offset = 0;
  int64_t size = 0;
  std::vector<int64_t> parameter_sizes;

  at::Tensor of(const at::Tensor& flat) const { return flat.narrow(0, offset, size); }
};

/// Where each parameter lies in one flat buffer. A network is a layout and a function; weights,
/// their average, gradients and Adam's moments are all such buffers.
class Layout {
 public:
  Parameter add(std::vector<Part> parts);

  /// Later parameters go into a new bucket, at an aligned address.
  void close_bucket();

  int64_t size() const { return buckets_.back().offset + buckets_.back().size; }
  int64_t parameter_count() const;
  const std::vector<Part>& parts() const { return parts_; }
  const std::vector<Bucket>& buckets() const { return buckets_; }

  at::Tensor initial_weights(uint32_t seed) const;

  /// Between a flat float32 buffer on the CPU and its parts in row-major order.
  NamedArrays unpack(const at::Tensor& flat) const;
  at::Tensor pack(const NamedArrays& arrays) const;

  /// Shapes flat values. Convolution filters lie channels-last, as cuDNN and oneDNN want them.
  static at::Tensor shaped(const at::Tensor& values, at::IntArrayRef shape);
  static at::Tensor view(const at::Tensor& flat, const Part& part);

 private:
  std::vector<Part> parts_;
  std::vector<Bucket> buckets_{1};
};

}  // namespace shape::nets
