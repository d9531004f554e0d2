#include "base/stop.hpp"

#include <array>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <initializer_list>

#include "base/error.hpp"
#include "base/log.hpp"
#include "base/pulse.hpp"

namespace shape {
namespace {

std::atomic<StopCause> requested = StopCause::none;
std::atomic<Saved> most_saved = Saved::nothing;

/// Returns whether that changed it.
template <typename Level>
bool raise_to(std::atomic<Level>& level, Level to) {
  Level known = level;
  while (known < to && !level.compare_exchange_weak(known, to)) {
  }
  return known < to;
}

void on_signal(int signal) {
  request_stop(signal == SIGTERM   ? StopCause::sigterm
               : signal == SIGINT  ? StopCause::sigint
               : signal == SIGUSR2 ? StopCause::sigusr2
                                   : StopCause::sigusr1);
}

/// Logs a status line for slurm/launch.sh. docs/cluster.md specifies the format, which is fixed.
void log_job_status(std::string_view fields) {
  if (std::getenv("SLURM_JOB_ID")) log::info("shape-status: {}", fields);
}

}  // namespace

void listen_for_stop() {
  struct sigaction action{};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGUSR1, SIGUSR2, SIGTERM}) sigaction(signal, &action, nullptr);
  // A second Ctrl-C ends the program at once.
  action.sa_flags |= SA_RESETHAND;
  sigaction(SIGINT, &action, nullptr);
}

void request_stop(StopCause cause) { raise_to(requested, cause); }

bool stop_requested() { return requested != StopCause::none; }

StopCause stop_cause() { return requested; }

void throw_if_stopped() {
  pulse();
  if (stop_requested()) throw Stopped("the work is unfinished; the same command resumes it");
}

void note_saved(Saved what) {
  // A job that is killed logs no `stopped` line, so the first save has a status line of its own.
  if (raise_to(most_saved, what) && what == Saved::work) log_job_status("saved");
}

Saved saved_so_far() { return most_saved; }

void announce_stop(StopCause cause, Saved saved) {
  constexpr std::array kRemarks = {", with no new work saved", ", with no trial finished", ""};
  constexpr std::array kNames = {"nothing", "another rank", "the time limit", "SIGUSR1",
                                 "SIGUSR2", "SIGINT",       "SIGTERM"};
  log::info("stopped by {}{}", kNames[static_cast<size_t>(cause)],
            kRemarks[static_cast<size_t>(saved)]);

  constexpr std::array kCauseIds = {"none",    "other_rank", "time_limit", "sigusr1",
                                    "sigusr2", "sigint",     "sigterm"};
  constexpr std::array kSavedIds = {"nothing", "trainer_files", "work"};
  static_assert(kCauseIds.size() == kNames.size());
  log_job_status(fmt::format("stopped cause={} saved={}", kCauseIds[static_cast<size_t>(cause)],
                             kSavedIds[static_cast<size_t>(saved)]));
}

}  // namespace shape
