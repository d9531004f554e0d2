#include <cstring>
#include <exception>
#include <optional>

#include <ATen/core/Tensor.h>
#include <ATen/cuda/CUDAEvent.h>
#include <c10/cuda/CUDAStream.h>
#include <nccl.h>

#include "base/error.hpp"
#include "base/health_check.hpp"
#include "base/pulse.hpp"
#include "device/gpu.hpp"

namespace shape::device::gpu {
namespace {

std::string describe_result(ncclResult_t result) {
  return fmt::format("{}. {}", ncclGetErrorString(result), ncclGetLastError(nullptr));
}

void check(ncclResult_t result) {
  if (result != ncclSuccess) throw Error("NCCL: {}", describe_result(result));
}

/// On a blocking communicator this only reads flags that NCCL's proxy thread sets. It makes no CUDA
/// call, so another thread may be capturing a graph or waiting for a kernel that will never end.
std::optional<std::string> get_async_error(ncclComm_t communicator) {
  ncclResult_t state = ncclSuccess;
  const ncclResult_t result = ncclCommGetAsyncError(communicator, &state);
  if (result != ncclSuccess) state = result;
  if (state == ncclSuccess || state == ncclInProgress) return std::nullopt;
  return "asynchronous NCCL error: " + describe_result(state);
}

/// Reduces on a stream of its own, beside the backward pass. Forking and joining by events alone
/// lets a CUDA graph capture the overlap.
class NcclReducer final : public Reducer {
 public:
  NcclReducer(const ncclUniqueId& id, int rank, int ranks) {
    check(ncclCommInitRank(&communicator_, ranks, id, rank));
    health_check_.emplace([this] { return get_async_error(communicator_); });
  }

  ~NcclReducer() override {
    health_check_.reset();  // the watchdog must not read a communicator that is being freed
    // After an error the other ranks may never answer, and MPI_Abort will clean up.
    if (std::uncaught_exceptions() > 0) return;
    const Watched watched("destroying the NCCL communicator");
    ncclCommDestroy(communicator_);
  }

  void start(const at::Tensor& values) override {
    computed_.record(c10::cuda::getCurrentCUDAStream());
    computed_.block(stream_);
    check(ncclAllReduce(values.data_ptr(), values.data_ptr(), values.numel(), ncclFloat, ncclSum,
                        communicator_, stream_));
  }

  void finish() override {
    reduced_.record(stream_);
    reduced_.block(c10::cuda::getCurrentCUDAStream());
  }

 private:
  ncclComm_t communicator_ = nullptr;
  c10::cuda::CUDAStream stream_ = c10::cuda::getStreamFromPool(/*isHighPriority=*/true);
  at::cuda::CUDAEvent computed_;
  at::cuda::CUDAEvent reduced_;
  std::optional<HealthCheck> health_check_;
};

}  // namespace

std::string new_nccl_id() {
  ncclUniqueId id;
  check(ncclGetUniqueId(&id));
  return {id.internal, sizeof id.internal};
}

std::unique_ptr<Reducer> connect_nccl(const std::string& id, int rank, int ranks) {
  ncclUniqueId unique;
  std::memcpy(unique.internal, id.data(), sizeof unique.internal);
  return std::make_unique<NcclReducer>(unique, rank, ranks);
}

}  // namespace shape::device::gpu
