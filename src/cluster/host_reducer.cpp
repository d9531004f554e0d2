#include <mpi.h>

#include <thread>

#include <ATen/core/Tensor.h>

#include "base/pulse.hpp"
#include "cluster/world.hpp"

namespace shape::cluster {
namespace {

class HostReducer final : public device::Reducer {
 public:
  void start(const at::Tensor& values) override {
    const at::Tensor on_host = values.cpu();
    MPI_Iallreduce(MPI_IN_PLACE, on_host.data_ptr(), static_cast<int>(on_host.numel()), MPI_FLOAT,
                   MPI_SUM, MPI_COMM_WORLD, &requests_.emplace_back());
    sums_.emplace_back(values, on_host);
    all_done();  // MPI moves data only inside its calls
  }

  void finish() override {
    // Yielding lets a slower rank have the core where there are more ranks than cores.
    while (!all_done()) std::this_thread::yield();
    for (const auto& [values, on_host] : sums_) values.copy_(on_host);
    requests_.clear();
    sums_.clear();
  }

 private:
  bool all_done() {
    pulse();
    int done = 0;
    MPI_Testall(static_cast<int>(requests_.size()), requests_.data(), &done, MPI_STATUSES_IGNORE);
    return done != 0;
  }

  std::vector<MPI_Request> requests_;
  std::vector<std::pair<at::Tensor, at::Tensor>> sums_;
};

}  // namespace

std::unique_ptr<device::Reducer> World::host_reducer() const {
  return std::make_unique<HostReducer>();
}

}  // namespace shape::cluster
