#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/settings.hpp"

// Which GPU and which precision each rank uses. Nothing here calls CUDA or MPI.
namespace shape::cluster {

/// The entries of CUDA_VISIBLE_DEVICES, or nothing if it is not set.
std::optional<std::vector<std::string>> get_visible_gpus();

/// The rank's index on its host by the launcher's variables, which are known before MPI_Init.
std::optional<int> get_launcher_local_rank();

/// CUDA exposes only the first MIG slice that CUDA_VISIBLE_DEVICES lists, so this reduces a list
/// with slices to the entry of `local_rank`. It has no effect once CUDA is initialised.
void select_mig_slice(int local_rank);

/// Equal for two ranks exactly if NCCL rejects them as duplicates. NCCL compares the PCI address,
/// which all MIG slices of a GPU share, and the host, for which NCCL_HOSTID substitutes.
std::string get_gpu_identity(const std::string& host_name, const std::string& pci_address);

/// The precision of all ranks, on GPUs. Only FP16 scales the
/// loss, so gradients of different precisions cannot be summed.
Precision choose_common_precision(Precision requested, bool all_support_bf16);

}  // namespace shape::cluster
