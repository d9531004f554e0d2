#pragma once

#include <functional>
#include <vector>

#include <ATen/core/Tensor.h>
#include <c10/core/Event.h>

#include "device/device.hpp"

namespace shape::device {

/// The flat gradient of a flat buffer of weights. A backward pass hands it each parameter's
/// gradient, and one kernel then writes a whole bucket. No later layer reads a parameter's
/// gradient, so on a GPU this work runs on a second stream, beside the rest of the backward pass.
class GradientBuffer {
 public:
  /// Called with each finished bucket's part of values(), on the stream that writes it.
  using BucketCallback = std::function<void(const at::Tensor&)>;

  GradientBuffer(const Device& device, const at::Tensor& weights);

  /// In float32, or float64 for such weights.
  const at::Tensor& values() const { return values_; }

  /// Runs the backward pass of `loss`, which must reach every weight. With `accumulates`, adds to
  /// values(). Work that is enqueued afterwards sees the result.
  void run_backward(const at::Tensor& loss, const at::Tensor& loss_gradient = {},
                    bool accumulates = false, BucketCallback on_bucket = {});

  /// Whether `tensor` is a dense view of some of the weights.
  bool owns(const at::Tensor& tensor) const;

  /// Takes the gradient of `parameter`, as one or more rows to sum, each in its memory order.
  void add(const at::Tensor& parameter, const at::Tensor& partials);

  /// As add(), but `compute` runs on the second stream. It may read only `inputs`.
  void compute_and_add(const at::Tensor& parameter, std::initializer_list<at::Tensor> inputs,
                       const std::function<at::Tensor()>& compute);

  /// Writes the gradient of `bucket`, a range of the weights. Throws unless each of its weights was
  /// given exactly one.
  void finish_bucket(const at::Tensor& bucket);

 private:
  struct Entry {
    int64_t offset;
    int64_t size;
    at::Tensor partials;
  };

  int64_t get_offset(const at::Tensor& tensor) const;
  void write_entries(std::span<const Entry> entries, const at::Tensor& destination) const;

  Device device_;
  at::Tensor weights_;
  at::Tensor values_;
  c10::Stream stream_;
  bool accumulates_ = false;
  BucketCallback on_bucket_;
  std::vector<Entry> entries_;
  // The allocator knows only of the stream that made a tensor, so those that the second stream
  // reads are held until the first has waited for it, one bucket later.
  std::vector<at::Tensor> held_;
  std::vector<at::Tensor> held_by_last_bucket_;
  c10::Event last_bucket_written_;
};

}  // namespace shape::device
