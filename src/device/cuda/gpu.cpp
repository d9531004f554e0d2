#include "device/gpu.hpp"

#include <array>

#include <ATen/Context.h>
#include <ATen/cuda/CUDAGraph.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAFunctions.h>
#include <c10/cuda/CUDAStream.h>
#include <cuda_runtime_api.h>
#include <fmt/format.h>
#include <nccl.h>

#include "base/error.hpp"
#include "device/compatibility.hpp"

namespace shape::device::gpu {
namespace {

const CudaBuild kBuild{.cuda_version = SHAPE_CUDA_VERSION,
                       .architectures = SHAPE_CUDA_ARCHITECTURES};

/// 0 if there is no driver.
int get_driver_version() {
  int version = 0;
  cudaDriverGetVersion(&version);
  return version;
}

std::string describe_status(cudaError_t status) {
  return describe_initialisation_error(cudaGetErrorString(status), get_driver_version(), kBuild);
}

}  // namespace

Census census() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status != cudaSuccess) return {.why_none = describe_status(status)};
  return {.count = count};
}

Properties select(int index) {
  const auto require_success = [&](cudaError_t status) {
    if (status == cudaSuccess) return;
    throw InputError("GPU {} cannot be used: {}", index, describe_status(status));
  };
  cudaDeviceProp properties{};
  require_success(cudaGetDeviceProperties(&properties, index));
  if (const auto error =
          find_architecture_error(properties.name, 10 * properties.major + properties.minor,
                                  get_driver_version(), kBuild)) {
    throw InputError("GPU {} cannot be used: {}", index, *error);
  }
  std::array<char, 32> pci_address{};
  require_success(cudaDeviceGetPCIBusId(pci_address.data(), pci_address.size(), index));

  at::globalContext().lazyInitDevice(c10::kCUDA);
  require_success(cudaSetDevice(index));  // creates the context, which fails on a GPU that is busy
  c10::cuda::set_device(static_cast<c10::DeviceIndex>(index));
  return {.name = properties.name,
          .pci_address = pci_address.data(),
          .has_bf16 = properties.major >= 8,
          .memory = static_cast<int64_t>(properties.totalGlobalMem)};
}

void* current_stream() { return c10::cuda::getCurrentCUDAStream().stream(); }

int64_t take_peak_bytes() {
  namespace allocator = c10::cuda::CUDACachingAllocator;
  const int64_t peak =
      allocator::getDeviceStats(c10::cuda::current_device()).reserved_bytes[0].peak;
  c10::cuda::device_synchronize();
  allocator::emptyCache();
  allocator::resetPeakStats(c10::cuda::current_device());
  return peak;
}

std::string versions() {
  int runtime = 0;
  int nccl = 0;
  cudaRuntimeGetVersion(&runtime);
  ncclGetVersion(&nccl);
  return fmt::format("CUDA driver {}, CUDA {}, cuDNN {}, NCCL {}", get_driver_version(), runtime,
                     at::Context::versionCuDNN(), nccl);
}

const kernels::Kernels& kernels() { return kernels::cuda_kernels(); }

std::function<void()> capture(const std::function<void()>& work) {
  // The graph cannot reuse what the warm-up left in the allocator's cache, so hand that back.
  c10::cuda::device_synchronize();
  c10::cuda::CUDACachingAllocator::emptyCache();

  auto graph = std::make_shared<at::cuda::CUDAGraph>();
  // Thread-local mode leaves other threads, such as NCCL's, free to call CUDA meanwhile.
  graph->capture_begin({0, 0}, cudaStreamCaptureModeThreadLocal);
  try {
    work();
  } catch (...) {
    // A stream left capturing would hide the cause, such as a lack of memory, behind later errors.
    try {
      graph->capture_end();
    } catch (const c10::Error&) {  // NOLINT(bugprone-empty-catch)
    }
    throw;
  }
  graph->capture_end();
  return [graph] { graph->replay(); };
}

}  // namespace shape::device::gpu
