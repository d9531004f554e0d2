#include "ops/elementwise.hpp"

#include <ATen/ops/empty.h>
#include <ATen/ops/linalg_vector_norm.h>
#include <ATen/ops/scalar_tensor.h>

namespace shape::ops {

void for_each(const device::Device& device, const kernels::Elementwise& work, int64_t count) {
  if (device.kernels) return device.kernels->for_each(work, count, device.raw_stream());
  std::visit(
      [count](const auto typed) {
        for (int64_t i = 0; i < count; ++i) typed(i);
      },
      work);
}

void update(const device::Device& device, const kernels::ApplyUpdate& work,
            const at::Tensor& weights, const at::Tensor& working) {
  const int64_t count = weights.numel();
  if (device.kernels) {
    return device.kernels->update(work, count, working.data_ptr(), scalar_of(working),
                                  device.raw_stream());
  }
  const kernels::UpdatePlan plan = *work.plan;
  if (plan.skip) return;
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) work(i, plan);
  if (!working.is_same(weights)) working.copy_(weights);
}

at::Tensor norm(const at::Tensor& values) {
  if (!values.is_cpu()) return at::linalg_vector_norm(values);
  const float* data = values.const_data_ptr<float>();
  const int64_t count = values.numel();
  double squares = 0;
#pragma omp simd reduction(+ : squares)
  for (int64_t i = 0; i < count; ++i) squares += double{data[i]} * data[i];
  return at::scalar_tensor(static_cast<float>(std::sqrt(squares)), values.options());
}

at::Tensor normal(const device::Device& device, RandomKey key, at::IntArrayRef shape) {
  at::Tensor noise = at::empty(shape, device.options(), at::MemoryFormat::ChannelsLast);
  const auto elements = static_cast<int>(noise.numel() / shape[0]);
  for_each(device, kernels::FillNormal{key, elements, memory<float>(noise)},
           shape[0] * kernels::quads_in(elements));
  return noise;
}

}  // namespace shape::ops
