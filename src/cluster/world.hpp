#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cluster/watchdog.hpp"
#include "device/reducer.hpp"

namespace shape::cluster {

/// The job's MPI ranks. Only the main thread may use it. Ranks that wait sleep, where MPI's own
/// calls would keep a core busy.
class World {
 public:
  World();
  World(const World&) = delete;
  World& operator=(const World&) = delete;
  ~World();

  int rank() const { return rank_; }
  int size() const { return size_; }
  bool leads() const { return rank_ == 0; }
  /// Among the ranks on this host.
  int local_rank() const { return local_rank_; }
  /// Each rank's.
  const std::vector<std::string>& hosts() const { return hosts_; }
  /// "rank 3 on node7".
  std::string name() const;
  /// The cores that this rank may use, after sharing with the ranks that may use the same ones.
  int cores() const { return cores_; }

  Watchdog& watchdog() { return *watchdog_; }
  static std::string library_version();

  // Every rank makes the following calls, in the same order.

  std::vector<std::string> gather(const std::string& mine) const;
  std::string broadcast(std::string text) const;
  void broadcast(std::span<std::byte> bytes) const;
  int largest(int mine) const;
  bool any(bool mine) const { return largest(mine ? 1 : 0) != 0; }

  /// Runs `work`. If it throws on any rank, all throw the first such rank's error.
  void together(const std::function<void()>& work);
  /// The same, with only rank 0 doing the work.
  void on_leader(const std::function<void()>& work);

  /// Sums through the hosts' memory, for CPUs and for ranks that share a GPU.
  std::unique_ptr<device::Reducer> host_reducer() const;

  // Messages between two ranks.

  struct Message {
    int from;
    std::string bytes;
  };
  void send(int to, const std::string& bytes) const;
  std::optional<Message> try_receive() const;

  /// Reports the exception being handled and returns the exit status. If the other ranks do not
  /// know of it, they would wait for ever, so this ends the whole job instead.
  int fail() const;

 private:
  int rank_ = 0;
  int size_ = 1;
  int local_rank_ = 0;
  int cores_ = 1;
  std::vector<std::string> hosts_;
  std::optional<Watchdog> watchdog_;
  bool failed_together_ = false;
};

}  // namespace shape::cluster
