#pragma once

namespace at {
class Tensor;
}

namespace shape::device {

/// Sums float32 tensors over the ranks, in place, while the caller goes on computing.
/// Every rank starts the same sums in the same order.
class Reducer {
 public:
  virtual ~Reducer() = default;

  virtual void start(const at::Tensor& values) = 0;

  /// Work enqueued after this call sees the sums.
  virtual void finish() = 0;
};

}  // namespace shape::device
