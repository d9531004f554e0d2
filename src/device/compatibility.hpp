#pragma once

#include <optional>
#include <string>
#include <string_view>

// Whether a build can run on a driver and a GPU. Nothing here calls CUDA. A CUDA version is
// 1000 * major + 10 * minor, and a compute capability is 10 * major + minor.
namespace shape::device {

struct CudaBuild {
  int cuda_version = 0;       ///< of the compiler, which is also the version of its PTX
  std::string architectures;  ///< CMAKE_CUDA_ARCHITECTURES, comma-separated: "90-real,120"
};

/// Explains `cuda_error` from the initialisation of CUDA. `driver_version` is 0 without a driver.
std::string describe_initialisation_error(std::string_view cuda_error, int driver_version,
                                          const CudaBuild& build);

/// Returns why none of the build's kernels can run on the GPU, or nothing if they can.
std::optional<std::string> find_architecture_error(std::string_view gpu_name,
                                                   int compute_capability, int driver_version,
                                                   const CudaBuild& build);

}  // namespace shape::device
