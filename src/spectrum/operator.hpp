#pragma once

#include <functional>

#include <ATen/core/Tensor.h>

#include "device/device.hpp"
#include "ops/elementwise.hpp"

namespace shape::spectrum {

/// A symmetric matrix, known only by its products with float32 vectors on a device.
struct Operator {
  device::Device device;
  int64_t size = 0;
  /// Returns a tensor of its own, which the caller may overwrite.
  std::function<at::Tensor(const at::Tensor&)> times;

  at::Tensor normal_vector(RandomKey key) const {
    return ops::normal(device, key, {1, 1, 1, size}).view({size});
  }
};

inline double length(const at::Tensor& vector) { return ops::norm(vector).item<double>(); }

/// Takes the span of the orthonormal `rows` out of `vector`, and returns its part along each.
inline at::Tensor project_out(const at::Tensor& rows, const at::Tensor& vector) {
  at::Tensor parts = rows.mv(vector);
  vector.addmv_(rows.t(), parts, 1, -1);
  return parts;
}

}  // namespace shape::spectrum
