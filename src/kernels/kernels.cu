#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_pipeline.h>
#include <cuda_runtime.h>

#include <stdexcept>
#include <string>

#include "kernels/block.hpp"

namespace shape::kernels {

__device__ inline void* get_shared_memory() {
  extern __shared__ uint4 shared_memory[];
  return shared_memory;
}

/// The most that a block may have on the calling thread's GPU, in bytes.
inline int get_shared_memory_limit() {
  int device = 0;
  int bytes = 0;
  cudaGetDevice(&device);
  cudaDeviceGetAttribute(&bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, device);
  return bytes;
}

template <typename... Arguments>
void launch(void (*kernel)(Arguments...), dim3 grid, Block block, void* stream,
            Arguments... arguments) {
  if (block.shared_bytes > 48 << 10) {
    cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                         get_shared_memory_limit());
  }
  kernel<<<grid, block.thread_count, block.shared_bytes, static_cast<cudaStream_t>(stream)>>>(
      arguments...);
  if (const cudaError_t status = cudaGetLastError(); status != cudaSuccess) {
    throw std::runtime_error(std::string("cannot launch a kernel: ") + cudaGetErrorString(status));
  }
}

}  // namespace shape::kernels

#include "kernels/launchers.cuh"

const shape::kernels::Kernels& shape::kernels::cuda_kernels() {
  static const Launchers launchers;
  return launchers;
}
