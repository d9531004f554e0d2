#include "device/device.hpp"

#include <ATen/Context.h>
#include <c10/core/Event.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include "base/error.hpp"
#include "base/memory.hpp"
#include "device/gpu.hpp"

namespace shape::device {
namespace {

c10::ScalarType scalar_type(Precision precision, c10::ScalarType automatic) {
  switch (precision) {
    case Precision::float32:
      return c10::kFloat;
    case Precision::bf16:
      return c10::kBFloat16;
    case Precision::fp16:
      return c10::kHalf;
    default:
      return automatic;
  }
}

}  // namespace

Device Device::cpu(const DeviceSettings& settings) {
  keep_freed_memory();
  const c10::ScalarType precision = scalar_type(settings.precision, c10::kFloat);
  if (precision != c10::kFloat) return {.precision = precision};
  return {.kernels = &kernels::host_kernels(), .fused_norm = true, .host_convolutions = true};
}

Device Device::for_second_order() const {
  return {where, c10::kFloat, kernels, fused_norm, host_convolutions, /*second_order=*/true};
}

Device Device::gpu(int index, const DeviceSettings& settings) {
  const gpu::Properties properties = gpu::select(index);
  if (settings.precision == Precision::bf16 && !properties.has_bf16) {
    throw InputError("precision is bf16, which the {} lacks; use auto or fp16", properties.name);
  }
  at::globalContext().setBenchmarkCuDNN(true);
  at::globalContext().setAllowTF32CuDNN(false);  // float32 means float32
  return {.where = c10::Device(c10::kCUDA, static_cast<c10::DeviceIndex>(index)),
          .precision =
              scalar_type(settings.precision, properties.has_bf16 ? c10::kBFloat16 : c10::kHalf),
          .kernels = &gpu::kernels(),
          .fused_norm = settings.fused_norm,
          .capture = settings.graph ? gpu::capture : nullptr};
}

c10::Stream Device::new_stream() const {
  if (where.is_cpu()) return c10::Stream(c10::Stream::DEFAULT, where);
  return c10::impl::VirtualGuardImpl(where.type()).getStreamFromGlobalPool(where);
}

void* Device::raw_stream() const { return where.is_cpu() ? nullptr : gpu::current_stream(); }

c10::Stream Device::get_current_stream() const {
  return c10::impl::VirtualGuardImpl(where.type()).getStream(where);
}

void order_streams(c10::Stream earlier, c10::Stream later) {
  if (earlier == later) return;
  c10::Event event(earlier.device_type());
  event.record(earlier);
  event.block(later);
}

kernels::Scalar get_scalar(c10::ScalarType type) {
  if (type == at::kBFloat16) return kernels::Scalar::bf16;
  if (type == at::kHalf) return kernels::Scalar::fp16;
  TORCH_CHECK(type == at::kFloat, "no kernel takes ", type);
  return kernels::Scalar::float32;
}

}  // namespace shape::device
