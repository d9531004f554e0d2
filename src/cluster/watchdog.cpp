#include "cluster/watchdog.hpp"

#include <mpi.h>
#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <csignal>
#include <fstream>
#include <functional>

#include <fmt/ranges.h>

#include "base/error.hpp"
#include "base/health_check.hpp"
#include "base/log.hpp"
#include "base/pulse.hpp"
#include "base/stop.hpp"
#include "cluster/host.hpp"
#include "cluster/tags.hpp"

namespace shape::cluster {
namespace {

using Seconds = std::chrono::duration<double>;

// Waits are counted in ticks, so a job that SLURM suspends does not wake up to find them over.
constexpr Seconds kTick{0.5};

double unix_time() { return Seconds(std::chrono::system_clock::now().time_since_epoch()).count(); }

/// After a rank exits, Open MPI's launcher waits for its daemons on all hosts, for many minutes if
/// one cannot be reached. This leaves a process behind that kills it if it takes too long.
void leave_reaper() {
  const pid_t launcher = getppid();
  std::string name;
  std::ifstream(fmt::format("/proc/{}/comm", launcher)) >> name;
  if ((name != "prterun" && name != "prted") || fork() != 0) return;
  setsid();
  for (int descriptor = 0; descriptor < 1024; ++descriptor) close(descriptor);
  for (int tenths = 0; tenths < 100; ++tenths) {
    if (kill(launcher, 0) != 0) _exit(0);
    usleep(100'000);
  }
  kill(launcher, SIGKILL);
  _exit(0);
}

/// MPI_Abort may need the very network that has failed. The launcher ends the other ranks when one
/// exits, and so do their own watchdogs.
[[noreturn]] void end_process(int status, const std::function<void()>& say_why) {
  alarm(10);  // the log may be what hangs
  say_why();
  std::this_thread::sleep_for(3 * kTick);  // for other ranks that hang to say so too
  _exit(status);
}

}  // namespace

Watchdog::Watchdog(int rank, std::vector<std::string> hosts, bool may_use_mpi)
    : rank_(rank), hosts_(std::move(hosts)), silent_seconds_(hosts_.size()) {
  for (int peer = 0; may_use_mpi && peer < std::ssize(hosts_); ++peer) {
    if ((peer == 0) != (rank == 0)) peers_.push_back(peer);
  }
  if (const auto end = environment_number("SLURM_JOB_END_TIME"); end > unix_time()) {
    end_time_ = *end;
    seconds_given_ = *end_time_ - unix_time();
  }

  thread_ = std::jthread([this](const std::stop_token& stop) {
    std::condition_variable_any sleep;
    std::unique_lock lock(mutex_);
    while (!sleep.wait_for(lock, stop, kTick, [&] { return stop.stop_requested(); })) {
      const ClusterSettings limits = limits_.value_or(ClusterSettings{});
      exchange_heartbeats();
      check_silence(limits.silence_seconds);
      if (const auto error = HealthCheck::find_error()) {
        end_process(1, [&] { log::error("{}: {}", name_of_rank(rank_), *error); });
      }
      if (const auto activity = Watched::pass_time(kTick.count(), limits.stall_seconds)) {
        end_process(1, [&] {
          log::error("{} hangs while {}: no progress in cluster.stall_seconds ({})",
                     name_of_rank(rank_), *activity, limits.stall_seconds);
        });
      }
      if (end_time_ && limits_) check_time(limits.stop_seconds);
    }
  });
}

void Watchdog::set_limits(const ClusterSettings& limits) {
  const std::scoped_lock lock(mutex_);
  limits_ = limits;
}

void Watchdog::exchange_heartbeats() {
  for (const int peer : peers_) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Isend(nullptr, 0, MPI_BYTE, peer, kHeartbeatTag, MPI_COMM_WORLD, &request);
    MPI_Request_free(&request);
    silent_seconds_[peer] += kTick.count();
  }
  // MPI takes messages in only inside its calls, so the first probe may miss some.
  for (size_t misses = 0; !peers_.empty() && misses <= peers_.size();) {
    int arrived = 0;
    MPI_Status status;
    MPI_Iprobe(MPI_ANY_SOURCE, kHeartbeatTag, MPI_COMM_WORLD, &arrived, &status);
    if (arrived == 0) {
      ++misses;
      continue;
    }
    MPI_Recv(nullptr, 0, MPI_BYTE, status.MPI_SOURCE, kHeartbeatTag, MPI_COMM_WORLD, &status);
    silent_seconds_[status.MPI_SOURCE] = 0;
  }
}

void Watchdog::check_silence(double limit) {
  // A rank that is cut off would blame rank 0, so rank 0 speaks first.
  const double patience = limit + (rank_ == 0 ? 0 : 6 * kTick.count());
  if (std::ranges::max(silent_seconds_) <= patience) return;
  std::vector<std::string> silent;
  for (const int peer : peers_) {
    if (silent_seconds_[peer] > limit / 2) silent.push_back(name_of_rank(peer));
  }
  end_process(1, [&] {
    log::error("{} died, froze or lost the network: no heartbeat in cluster.silence_seconds ({})",
               fmt::join(silent, ", "), limit);
    leave_reaper();
  });
}

void Watchdog::check_time(double margin) const {
  if (margin == 0) margin = std::clamp(seconds_given_ / 4, 0.0, 120.0);
  const double left = *end_time_ - unix_time();
  if (left < margin) request_stop(StopCause::time_limit);
  // The files are whole at any moment, and a job that SLURM has to kill is not requeued.
  if (left < std::min(margin / 4, 10.0))
    end_process(kStoppedStatus, [] { announce_stop(stop_cause(), saved_so_far()); });
}

std::string Watchdog::name_of_rank(int rank) const {
  return fmt::format("rank {} on {}", rank, hosts_[rank]);
}

}  // namespace shape::cluster
