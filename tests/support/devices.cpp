#include "support/devices.hpp"

#include <cstdlib>

#include "base/error.hpp"
#include "device/gpu.hpp"
#include "images/load.hpp"
#include "ops/elementwise.hpp"
#include "support/cuda_on_host.hpp"

// After the stand-ins for CUDA.
#include "kernels/launchers.cuh"

namespace shape::testing {

device::Device emulated_gpu(at::ScalarType precision) {
  static const kernels::Launchers launchers;
  return {.precision = precision, .kernels = &launchers, .fused_norm = true};
}

std::vector<device::Device> kernel_devices(at::ScalarType precision) {
  std::vector<device::Device> devices = {emulated_gpu(precision)};
  if (precision == at::kFloat) devices.push_back(device::Device::cpu({}));
  const device::gpu::Census census = device::gpu::census();
  if (census.count == 0 && std::getenv("SHAPE_REQUIRE_GPU")) throw Error("{}", census.why_none);
  if (census.count > 0 && (precision != at::kBFloat16 || device::gpu::select(0).has_bf16)) {
    devices.push_back(device::Device::gpu(0, {}));
    devices.back().precision = precision;
  }
  return devices;
}

std::vector<device::Device> all_devices() {
  std::vector<device::Device> devices = kernel_devices();
  devices.emplace_back();
  return devices;
}

double relative_error(const at::Tensor& actual, const at::Tensor& expected) {
  const at::Tensor truth = expected.detach().to(at::kCPU, at::kDouble);
  return actual.detach().to(at::kCPU, at::kDouble).sub(truth).norm().item<double>() /
         truth.norm().item<double>();
}

at::Tensor gaussian(at::IntArrayRef shape, uint32_t seed) {
  return ops::normal({}, {.seed = seed}, {1, 1, 1, c10::multiply_integers(shape)}).reshape(shape);
}

data::Dataset tiny_dataset(const device::Device& device, int count) {
  return data::split(images::decoded({.path = "builtin", .resolution = 8, .limit = count}), count,
                     device.where);
}

}  // namespace shape::testing
