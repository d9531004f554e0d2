#include "cluster/gpu_assignment.hpp"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "cluster/host.hpp"

namespace shape::cluster {

std::optional<std::vector<std::string>> get_visible_gpus() {
  const char* list = std::getenv("CUDA_VISIBLE_DEVICES");
  if (!list) return std::nullopt;
  std::vector<std::string> gpus;
  std::istringstream items(list);
  for (std::string item; std::getline(items, item, ',');) {
    if (item != "-1" && item != "NoDevFiles") gpus.push_back(item);
  }
  return gpus;
}

std::optional<int> get_launcher_local_rank() {
  // SLURM's variable is last, because all ranks of an mpirun inherit one value of it.
  for (const char* variable : {"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "SLURM_LOCALID"}) {
    if (const auto local_rank = environment_number(variable)) return static_cast<int>(*local_rank);
  }
  return std::nullopt;
}

void select_mig_slice(int local_rank) {
  const auto gpus = get_visible_gpus();
  const auto is_slice = [](const std::string& gpu) { return gpu.starts_with("MIG-"); };
  if (!gpus || gpus->size() == 1 || std::ranges::none_of(*gpus, is_slice)) return;
  setenv("CUDA_VISIBLE_DEVICES", (*gpus)[local_rank % gpus->size()].c_str(), 1);
}

std::string get_gpu_identity(const std::string& host_name, const std::string& pci_address) {
  if (const char* host_id = std::getenv("NCCL_HOSTID")) return pci_address + " " + host_id;
  std::string boot_id;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> boot_id;
  return pci_address + " " + host_name + boot_id;
}

Precision choose_common_precision(Precision requested, bool all_support_bf16) {
  if (requested != Precision::automatic) return requested;
  return all_support_bf16 ? Precision::bf16 : Precision::fp16;
}

}  // namespace shape::cluster
