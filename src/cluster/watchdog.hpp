#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "base/settings.hpp"

namespace shape::cluster {

/// A thread on each rank that ends the job, naming the cause, when a rank falls silent or watched
/// work hangs. It also asks for a stop before the job's time runs out. It needs nothing from the
/// other threads, which may be stuck in CUDA, NCCL or a file system.
class Watchdog {
 public:
  /// All ranks construct it. Without `may_use_mpi`, it watches this rank's work alone.
  Watchdog(int rank, std::vector<std::string> hosts, bool may_use_mpi);

  void set_limits(const ClusterSettings& limits);

 private:
  void exchange_heartbeats();
  void check_silence(double limit);
  void check_time(double margin) const;
  std::string name_of_rank(int rank) const;

  int rank_;
  std::vector<std::string> hosts_;
  std::vector<int> peers_;  ///< all the others for rank 0, and rank 0 for them
  std::vector<double> silent_seconds_;
  std::optional<double> end_time_;
  double seconds_given_ = 0;

  std::mutex mutex_;
  std::optional<ClusterSettings> limits_;
  std::jthread thread_;
};

}  // namespace shape::cluster
