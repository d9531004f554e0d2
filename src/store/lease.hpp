#pragma once

#include <chrono>
#include <filesystem>
#include <string>
#include <thread>
#include <vector>

namespace shape::store {

/// The right to write to a run, or to one part of it. It needs no file locks, which Lustre and NFS
/// may lack, and a dead job cannot keep it: it lapses at once on the holder's host, and elsewhere
/// once an observer has seen no new heartbeat for a timeout. No two clocks are compared.
class Lease {
 public:
  /// For decisions that would harm a holder whose file system merely stalls.
  static constexpr std::chrono::seconds kTakeoverTimeout{90};
  /// For reports.
  static constexpr std::chrono::seconds kStatusTimeout{5};

  /// Throws InputError if a running job holds a conflicting lease. It waits up to `timeout` for the
  /// heartbeat of one on another host. `activity` says what this job is doing.
  Lease(const std::filesystem::path& run, std::string_view activity, std::string_view part = "",
        std::chrono::seconds timeout = kTakeoverTimeout);
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease();

  /// Throws if another job took over while this one was suspended or cut off.
  void require_held() const;

  /// A description of each running job that holds the run or a part of it. It waits up to `timeout`
  /// for the heartbeats of those on other hosts.
  static std::vector<std::string> holders(const std::filesystem::path& run,
                                          std::chrono::seconds timeout = kStatusTimeout);

 private:
  bool held() const;

  std::filesystem::path file_;
  std::string text_;
  std::jthread heartbeat_;
};

}  // namespace shape::store
