#include "cluster/placement.hpp"

#include <cstdlib>
#include <filesystem>
#include <set>

#include "base/error.hpp"
#include "base/log.hpp"
#include "base/pulse.hpp"
#include "cluster/gpu_assignment.hpp"
#include "device/gpu.hpp"

namespace shape::cluster {
namespace {

bool gpu_was_allocated() {
  const auto visible = get_visible_gpus();
  return visible ? !visible->empty() : std::getenv("SLURM_JOB_GPUS") != nullptr;
}

struct SelectedGpu {
  int index = 0;
  device::gpu::Properties properties;
};

}  // namespace

Placement place_ranks(World& world, const DeviceSettings& settings) {
  Placement placement{.device = device::Device::cpu(settings)};
  std::optional<SelectedGpu> gpu;
  world.together([&] {
    if (settings.choice == DeviceChoice::cpu) return;
    const device::gpu::Census census = device::gpu::census();
    if (census.count > 0) {
      const int index = world.local_rank() % census.count;
      gpu = {index, device::gpu::select(index)};
    } else if (settings.choice == DeviceChoice::cuda || gpu_was_allocated()) {
      throw InputError(
          "{}, but no GPU can be used: {}. To compute on the CPU, --set device=cpu",
          settings.choice == DeviceChoice::cuda ? "device is cuda" : "this job was given a GPU",
          census.why_none);
    } else {
      placement.why_no_gpu = census.why_none;
    }
  });
  if (!world.any(gpu.has_value())) return placement;
  world.together([&] {
    if (gpu) return;
    throw InputError("device is auto, and only some of the ranks have a GPU: {}",
                     placement.why_no_gpu);
  });

  const device::gpu::Properties& properties = gpu->properties;
  const bool all_support_bf16 = !world.any(!properties.has_bf16);
  const bool any_supports_bf16 = world.any(properties.has_bf16);
  if (settings.precision == Precision::automatic && any_supports_bf16 && !all_support_bf16) {
    log::warn("only some of the GPUs support bf16, so all ranks compute in FP16");
  }
  DeviceSettings common_settings = settings;
  common_settings.precision = choose_common_precision(settings.precision, all_support_bf16);
  world.together([&] {
    placement = {.device = device::Device::gpu(gpu->index, common_settings),
                 .name = properties.name,
                 .gpu_memory = properties.memory};
  });

  const std::vector<std::string> identities =
      world.gather(get_gpu_identity(world.hosts()[world.rank()], properties.pci_address));
  const size_t gpu_count = std::set(identities.begin(), identities.end()).size();
  placement.gpus_shared = gpu_count < identities.size();
  if (placement.gpus_shared) {
    log::warn("{} ranks share {} physical GPU(s); one rank for each GPU is faster",
              identities.size(), gpu_count);
  }
  return placement;
}

std::unique_ptr<device::Reducer> connect_reducer(const World& world, const Placement& placement) {
  if (world.size() == 1) return nullptr;
  if (placement.device.where.is_cpu() || placement.gpus_shared) {
    log::info("gradient all-reduce: MPI between {} ranks{}", world.size(),
              placement.gpus_shared ? ", because NCCL rejects ranks that share a GPU" : "");
    return world.host_reducer();
  }
  log::info("gradient all-reduce: NCCL between {} ranks", world.size());
  const Watched watched("creating the NCCL communicator");
  const std::string id = world.broadcast(world.leads() ? device::gpu::new_nccl_id() : "");
  return device::gpu::connect_nccl(id, world.rank(), world.size());
}

std::string gpu_for_child(const World& world, const DeviceSettings& settings) {
  if (settings.choice == DeviceChoice::cpu) return "";
  if (const auto visible = get_visible_gpus()) {
    return visible->empty() ? "" : (*visible)[world.local_rank() % visible->size()];
  }
  std::error_code no_driver;
  const auto count =
      std::distance(std::filesystem::directory_iterator("/proc/driver/nvidia/gpus", no_driver), {});
  return std::to_string(world.local_rank() % std::max<long>(count, 1));
}

}  // namespace shape::cluster
