#include "device/gradient_buffer.hpp"

#include <algorithm>

#include <ATen/ops/zeros_like.h>
#include <c10/core/AutogradState.h>
#include <c10/core/StreamGuard.h>

#include "base/error.hpp"

namespace shape::device {

GradientBuffer::GradientBuffer(const Device& device, const at::Tensor& weights)
    : device_(device),
      weights_(weights),
      values_(at::zeros_like(weights, c10::promoteTypes(weights.scalar_type(), at::kFloat))),
      stream_(device.new_stream()),
      last_bucket_written_(device.where.type()) {}

void GradientBuffer::run_backward(const at::Tensor& loss, const at::Tensor& loss_gradient,
                                  bool accumulates, BucketCallback on_bucket) {
  // Stay on this thread: it is the one that captures, and the one that calls MPI.
  c10::AutogradState::get_tls_state().set_multithreading_enabled(false);
  accumulates_ = accumulates;
  on_bucket_ = std::move(on_bucket);
  loss.backward(loss_gradient);
  order_streams(stream_, device_.get_current_stream());
  held_by_last_bucket_.clear();
}

int64_t GradientBuffer::get_offset(const at::Tensor& tensor) const {
  return tensor.storage_offset() - weights_.storage_offset();
}

bool GradientBuffer::owns(const at::Tensor& tensor) const {
  return tensor.is_alias_of(weights_) && tensor.is_non_overlapping_and_dense();
}

void GradientBuffer::add(const at::Tensor& parameter, const at::Tensor& partials) {
  TORCH_CHECK(owns(parameter) && partials.dtype() == weights_.dtype() &&
              partials.is_non_overlapping_and_dense() && partials.numel() % parameter.numel() == 0);
  entries_.push_back({get_offset(parameter), parameter.numel(), partials});
}

void GradientBuffer::compute_and_add(const at::Tensor& parameter,
                                     std::initializer_list<at::Tensor> inputs,
                                     const std::function<at::Tensor()>& compute) {
  const c10::StreamGuard guard(stream_);
  order_streams(guard.original_stream(), stream_);
  if (guard.original_stream() != stream_) held_.append_range(inputs);
  add(parameter, compute());
}

void GradientBuffer::finish_bucket(const at::Tensor& bucket) {
  const int64_t begin = get_offset(bucket);
  const int64_t end = begin + bucket.numel();
  std::ranges::sort(entries_, {}, &Entry::offset);
  const std::span entries(std::ranges::lower_bound(entries_, begin, {}, &Entry::offset),
                          std::ranges::lower_bound(entries_, end, {}, &Entry::offset));
  int64_t next = begin;
  for (const Entry& entry : entries) {
    if (entry.offset != next) throw Error("weight {} has no gradient, or several", entry.offset);
    next += entry.size;
  }
  if (next != end) throw Error("weights {} to {} have no gradient", next, end);

  const c10::StreamGuard guard(stream_);
  const c10::Stream backward_stream = guard.original_stream();
  order_streams(backward_stream, stream_);
  write_entries(entries, values_.slice(0, begin, end));
  if (on_bucket_) on_bucket_(values_.slice(0, begin, end));

  if (backward_stream != stream_) {
    if (!held_by_last_bucket_.empty()) last_bucket_written_.block(backward_stream);
    last_bucket_written_.record(stream_);
    for (const Entry& entry : entries) held_.push_back(entry.partials);
    held_by_last_bucket_ = std::exchange(held_, {});
  }
  std::erase_if(entries_, [&](const Entry& e) { return begin <= e.offset && e.offset < end; });
}

void GradientBuffer::write_entries(std::span<const Entry> entries,
                                   const at::Tensor& destination) const {
  std::vector<kernels::GatherGradients::Source> sources;
  for (const auto& [offset, size, partials] : entries) {
    const int64_t start = offset - entries.front().offset;
    const int64_t row_count = partials.numel() / size;
    sources.push_back({partials.const_data_ptr(), int(start), int(size), int(row_count)});
    if (device_.kernels) continue;
    const at::Tensor sum = partials.as_strided({row_count, size}, {size, 1}).sum(0);
    const at::Tensor total = destination.narrow(0, start, size);
    accumulates_ ? total.add_(sum) : total.copy_(sum);
  }
  if (!device_.kernels) return;
  device_.kernels->gather_gradients(
      {get_scalar(weights_.scalar_type()), sources, destination.data_ptr<float>(), accumulates_},
      device_.raw_stream());
}

}  // namespace shape::device
