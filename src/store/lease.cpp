#include "store/lease.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <condition_variable>
#include <cstdlib>
#include <fstream>
#include <mutex>
#include <optional>
#include <sstream>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/log.hpp"
#include "base/stop.hpp"
#include "store/run.hpp"

// Holders are numbered: RUN/.lease-N, or RUN/.<part>.lease-N. Taking over means creating the next
// number, which only one of several rivals can do.
namespace shape::store {
namespace fs = std::filesystem;
namespace {

constexpr std::string_view kExtension = ".lease-";
constexpr std::chrono::seconds kHeartbeat{1};
constexpr std::chrono::milliseconds kPollInterval{100};

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

/// Equal for processes that can see each other; containers may share a host name and not do so.
std::string machine() {
  std::error_code ignored;
  return host_name() + " " + fs::read_symlink("/proc/self/ns/pid", ignored).string();
}

/// A process id with its start time, since ids are reused; empty if there is no such process.
std::string living_process(int id) {
  std::string stat;
  std::getline(std::ifstream(fmt::format("/proc/{}/stat", id)), stat);
  std::istringstream fields(stat.substr(stat.rfind(')') + 1));
  std::string state;
  std::string start_time;
  fields >> state;
  for (int field = 4; field <= 22; ++field) fields >> start_time;
  return fields && state != "Z" ? fmt::format("{} {}", id, start_time) : "";
}

struct Holder {
  fs::path file;
  std::string scope;  ///< what comes before kExtension
  int number = 0;
  std::string place;
  std::string process;
  std::string description;

  /// The time of the last heartbeat by an unknown clock, or nothing if it cannot be read.
  /// Opening the file makes NFS revalidate its attributes.
  std::optional<fs::file_time_type> read_heartbeat() const {
    const std::ifstream opened(file);
    std::error_code error;
    const fs::file_time_type time = fs::last_write_time(file, error);
    return error ? std::nullopt : std::optional(time);
  }
};

enum class Match { first, all };

/// Describes those of `holders` that are running. One on another host is running if its heartbeat
/// changes within `timeout`, which all of them share.
std::vector<std::string> find_running(const std::vector<Holder>& holders,
                                      std::chrono::seconds timeout, Match match) {
  std::vector<std::string> running;
  std::vector<std::pair<const Holder*, fs::file_time_type>> undecided;
  for (const Holder& holder : holders) {
    if (holder.place.empty()) continue;  // the file was removed, or truncated by a crash
    if (holder.place != machine()) {
      if (const auto heartbeat = holder.read_heartbeat())
        undecided.emplace_back(&holder, *heartbeat);
    } else if (living_process(std::stoi(holder.process)) == holder.process) {
      running.push_back(holder.description);
    }
  }

  const auto is_finished = [&] {
    return undecided.empty() || (match == Match::first && !running.empty());
  };
  if (!is_finished() && timeout > Lease::kStatusTimeout) {
    log::info("waiting up to {} s to see whether {} still runs", timeout.count(),
              undecided.front().first->description);
  }
  // Counting polls excludes the time for which this process is suspended or the file system stalls.
  for (auto polls = timeout / kPollInterval; polls > 0 && !is_finished(); --polls) {
    throw_if_stopped();
    std::this_thread::sleep_for(kPollInterval);
    std::erase_if(undecided, [&](const auto& entry) {
      const auto& [holder, first_heartbeat] = entry;
      const auto heartbeat = holder->read_heartbeat();
      if (heartbeat == first_heartbeat) return false;
      if (heartbeat) running.push_back(holder->description);  // otherwise it has been released
      return true;
    });
  }
  return running;
}

/// Those in the way of a lease on `scope`, living or not.
std::vector<Holder> rivals(const fs::path& run, std::string_view scope) {
  std::vector<Holder> found;
  for (const auto& entry : fs::directory_iterator(run)) {
    const std::string name = entry.path().filename();
    const size_t end = name.rfind(kExtension);
    if (!name.starts_with('.') || end == std::string::npos) continue;
    Holder holder{entry.path(), name.substr(0, end)};
    std::istringstream(name.substr(end + kExtension.size())) >> holder.number;
    std::ifstream lines(entry.path());
    for (std::string* line : {&holder.place, &holder.process, &holder.description}) {
      std::getline(lines, *line);
    }
    if (!lines) holder.place.clear();
    if (scope.empty() || holder.scope.empty() || holder.scope == scope) found.push_back(holder);
  }
  return found;
}

}  // namespace

Lease::Lease(const fs::path& run, std::string_view activity, std::string_view part,
             std::chrono::seconds timeout) {
  const char* job = std::getenv("SLURM_JOB_ID");
  text_ = fmt::format("{}\n{}\n{}, {} {} on {}\n", machine(), living_process(getpid()), activity,
                      job ? "job" : "process", job ? job : std::to_string(getpid()), host_name());
  const std::string scope = part.empty() ? "" : '.' + flat_name(part);

  const std::vector<Holder> earlier = rivals(run, scope);
  if (const auto running = find_running(earlier, timeout, Match::first); !running.empty()) {
    throw InputError("{} is being written by another job ({}); wait for it or use another --run",
                     run.string(), running.front());
  }
  int number = 1;
  for (const Holder& rival : earlier) {
    if (rival.scope == scope) number = std::max(number, rival.number + 1);
  }

  // A job on the whole run and one on a part take different names, so each looks again afterwards.
  file_ = run / fmt::format("{}{}{}", scope, kExtension, number);
  const auto is_new = [&](const Holder& rival) {
    return rival.file != file_ && std::ranges::count(earlier, rival.file, &Holder::file) == 0;
  };
  const bool created = publish_if_absent(file_, text_);
  if (!created || std::ranges::any_of(rivals(run, scope), is_new)) {
    if (created) fs::remove(file_);
    throw InputError("another job has just started on {}; use another --run", run.string());
  }
  for (const Holder& rival : earlier) fs::remove(rival.file);

  heartbeat_ = std::jthread([this](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any sleep;
    while (!sleep.wait_for(lock, stop, kHeartbeat, [&] { return stop.stop_requested(); })) {
      utimensat(AT_FDCWD, file_.c_str(), nullptr, 0);
    }
  });
}

Lease::~Lease() {
  std::error_code ignored;
  if (held()) fs::remove(file_, ignored);
}

bool Lease::held() const {
  std::string text;
  std::getline(std::ifstream(file_), text, '\0');
  return text == text_;
}

void Lease::require_held() const {
  if (!held()) throw Error("another job has taken over {}", file_.parent_path().string());
}

std::vector<std::string> Lease::holders(const fs::path& run, std::chrono::seconds timeout) {
  std::vector<std::string> running = find_running(rivals(run, ""), timeout, Match::all);
  std::ranges::sort(running);
  return running;
}

}  // namespace shape::store
