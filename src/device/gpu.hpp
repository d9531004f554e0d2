#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "device/reducer.hpp"
#include "kernels/kernels.hpp"

// All that SHAPE asks of CUDA and NCCL. cuda/ implements it; no_cuda/ stands in for CPU builds.
namespace shape::device::gpu {

struct Census {
  int count = 0;
  std::string why_none;
};
Census census();

struct Properties {
  std::string name;
  std::string pci_address;  ///< the same for all MIG slices of a GPU
  bool has_bf16 = false;
  int64_t memory = 0;
};

/// Makes GPU `index` the calling thread's. Throws InputError if this build cannot use it.
Properties select(int index);

void* current_stream();

/// The most memory that tensors and graphs have held on the calling thread's GPU since the last
/// call.
int64_t take_peak_bytes();

/// Of the driver, CUDA, cuDNN and NCCL.
std::string versions();

const kernels::Kernels& kernels();

/// Records `work` on the current stream as a graph with its own memory pool; returns its replay.
std::function<void()> capture(const std::function<void()>& work);

/// One rank makes the id and hands it to the others; then all connect with it. Every graph that
/// captured the reducer must be destroyed before it, because NCCL's teardown waits for that.
std::string new_nccl_id();
std::unique_ptr<Reducer> connect_nccl(const std::string& id, int rank, int ranks);

}  // namespace shape::device::gpu
