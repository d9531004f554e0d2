#pragma once

#include <memory>
#include <optional>
#include <string>

#include "cluster/world.hpp"
#include "device/device.hpp"

namespace shape::cluster {

/// The device that a rank computes on.
struct Placement {
  device::Device device;
  std::string name = "the CPU";
  std::string why_no_gpu;  ///< where one was looked for
  int64_t gpu_memory = 0;
  /// Whether any two ranks have the same GPU, which NCCL refuses.
  bool gpus_shared = false;
};

/// Gives each rank its own GPU, whether it sees one or all of its host's; or the CPU.
Placement place_ranks(World& world, const DeviceSettings& settings);

/// NCCL between GPUs and MPI otherwise; null for a single rank.
std::unique_ptr<device::Reducer> connect_reducer(const World& world, const Placement& placement);

/// The CUDA_VISIBLE_DEVICES that shows a child process this rank's GPU alone. It does not start
/// CUDA, which would take memory from the child.
std::string gpu_for_child(const World& world, const DeviceSettings& settings);

}  // namespace shape::cluster
