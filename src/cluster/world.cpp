#include "cluster/world.hpp"

#include <mpi.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <numeric>
#include <thread>

#include "base/error.hpp"
#include "base/log.hpp"
#include "base/progress.hpp"
#include "base/pulse.hpp"
#include "base/stop.hpp"
#include "cluster/gpu_assignment.hpp"
#include "cluster/host.hpp"
#include "cluster/tags.hpp"

namespace shape::cluster {
namespace {

/// Starts a non-blocking call and waits for it: eagerly at first, as most are over in a moment.
template <typename Call, typename... Arguments>
void await(Call call, Arguments... arguments) {
  MPI_Request request = MPI_REQUEST_NULL;
  call(arguments..., MPI_COMM_WORLD, &request);
  const Stopwatch waited;
  for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE), done == 0;) {
    pulse();
    if (waited.seconds() < 0.002) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }
}

/// When MPI must have shut down or aborted; SIGALRM then ends the process.
constexpr unsigned kSecondsToLeave = 60;

/// Under a launcher that it does not know, MPI makes each copy a job of its own.
void require_known_launcher() {
  if (const auto tasks = environment_number("SLURM_STEP_NUM_TASKS"); tasks > 1) {
    throw InputError(
        "srun started {} copies that cannot see each other. Use `srun --mpi=pmix`, or mpirun where "
        "`srun --mpi=list` has no pmix",
        *tasks);
  }
  for (const char* variable : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE"}) {
    if (environment_number(variable) <= 1) continue;
    throw InputError(
        "another MPI's launcher started {} copies that cannot see each other. SHAPE was built with "
        "{}; its env.sh puts the matching mpirun on PATH",
        *environment_number(variable), World::library_version());
  }
}

}  // namespace

World::World() {
  // MPI_Init starts threads, after which setenv is unsafe, and a CUDA-aware MPI initialises CUDA.
  setenv("NCCL_DEBUG", "WARN", 0);  // by default NCCL does not log the causes of its errors
  if (const auto local_rank = get_launcher_local_rank()) select_mig_slice(*local_rank);

  int threading = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &threading);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
  MPI_Comm_size(MPI_COMM_WORLD, &size_);
  if (!leads()) log::set_threshold(log::Level::error);
  try {
    if (size_ == 1) require_known_launcher();
  } catch (const InputError&) {
    MPI_Finalize();
    throw;
  }

  std::array<char, MPI_MAX_PROCESSOR_NAME> name{};
  int length = 0;
  MPI_Get_processor_name(name.data(), &length);
  hosts_ = gather(name.data());
  local_rank_ = static_cast<int>(std::count(hosts_.begin(), hosts_.begin() + rank_, hosts_[rank_]));
  select_mig_slice(local_rank_);  // for a launcher that exports no local rank

  cpu_set_t allowed{};
  sched_getaffinity(0, sizeof allowed, &allowed);
  const std::string place =
      hosts_[rank_] + std::string(reinterpret_cast<char*>(&allowed), sizeof allowed);
  const int share =
      CPU_COUNT(&allowed) / static_cast<int>(std::ranges::count(gather(place), place));
  cores_ = std::clamp<int>(environment_number("SLURM_CPUS_PER_TASK").value_or(share), 1,
                           std::max(share, 1));

  const bool threaded = threading == MPI_THREAD_MULTIPLE;
  if (!threaded && size_ > 1)
    log::warn("this MPI lacks MPI_THREAD_MULTIPLE, so a frozen rank will go unnoticed");
  watchdog_.emplace(rank_, hosts_, threaded);
}

World::~World() {
  await(MPI_Ibarrier);
  watchdog_.reset();
  alarm(kSecondsToLeave);
  MPI_Finalize();
}

std::string World::name() const { return fmt::format("rank {} on {}", rank_, hosts_[rank_]); }

std::string World::library_version() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
  const std::string whole = text.data();
  return whole.substr(0, whole.find_first_of(",\n"));
}

std::vector<std::string> World::gather(const std::string& mine) const {
  const int length = static_cast<int>(mine.size());
  std::vector<int> lengths(size_);
  await(MPI_Iallgather, &length, 1, MPI_INT, lengths.data(), 1, MPI_INT);
  std::vector<int> starts(size_);
  std::exclusive_scan(lengths.begin(), lengths.end(), starts.begin(), 0);
  std::string joined(starts.back() + lengths.back(), '\0');
  await(MPI_Iallgatherv, mine.data(), length, MPI_BYTE, joined.data(), lengths.data(),
        starts.data(), MPI_BYTE);
  std::vector<std::string> all(size_);
  for (int rank = 0; rank < size_; ++rank) all[rank] = joined.substr(starts[rank], lengths[rank]);
  return all;
}

void World::broadcast(std::span<std::byte> bytes) const {
  // All sleep until the sender is ready; a large transfer then needs their full attention.
  await(MPI_Ibarrier);
  constexpr size_t kPiece = 1 << 30;  // MPI counts in ints
  for (size_t at = 0; at < bytes.size(); at += kPiece) {
    MPI_Bcast(&bytes[at], static_cast<int>(std::min(kPiece, bytes.size() - at)), MPI_BYTE, 0,
              MPI_COMM_WORLD);
  }
}

std::string World::broadcast(std::string text) const {
  size_t length = text.size();
  broadcast(std::as_writable_bytes(std::span(&length, 1)));
  text.resize(length);
  broadcast(std::as_writable_bytes(std::span(text)));
  return text;
}

int World::largest(int mine) const {
  await(MPI_Iallreduce, MPI_IN_PLACE, &mine, 1, MPI_INT, MPI_MAX);
  return mine;
}

void World::together(const std::function<void()>& work) {
  std::string failure;  // its kind in one letter, then its message
  try {
    work();
  } catch (const Stopped& stop) {
    failure = fmt::format("S{}", stop.what());
  } catch (const InputError& error) {
    failure = fmt::format("I{}", error.what());
  } catch (const std::exception& error) {
    failure = fmt::format("E{}", error.what());
  }
  if (!any(!failure.empty())) return;

  failed_together_ = true;
  if (!leads() && !failure.empty()) failure.insert(1, name() + ": ");
  const std::vector<std::string> failures = gather(failure);
  // An error on one rank may be what stopped the others.
  const std::string& first = *std::ranges::max_element(failures, {}, [](const std::string& text) {
    return text.empty() ? 0 : text[0] == 'S' ? 1 : 2;
  });
  if (first[0] == 'S') throw Stopped("{}", first.substr(1));
  if (first[0] == 'I') throw InputError("{}", first.substr(1));
  throw Error("{}", first.substr(1));
}

void World::on_leader(const std::function<void()>& work) {
  together([&] {
    if (leads()) work();
  });
}

void World::send(int to, const std::string& bytes) const {
  await(MPI_Isend, bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE, to, kWorkTag);
}

std::optional<World::Message> World::try_receive() const {
  pulse();
  int arrived = 0;
  MPI_Status status;
  MPI_Iprobe(MPI_ANY_SOURCE, kWorkTag, MPI_COMM_WORLD, &arrived, &status);
  if (arrived == 0) return std::nullopt;
  int length = 0;
  MPI_Get_count(&status, MPI_BYTE, &length);
  Message message{status.MPI_SOURCE, std::string(length, '\0')};
  await(MPI_Irecv, message.bytes.data(), length, MPI_BYTE, message.from, kWorkTag);
  return message;
}

int World::fail() const {
  if (size_ > 1 && !failed_together_) {
    const int status = report_current_exception(name() + ": ");
    alarm(kSecondsToLeave);
    MPI_Abort(MPI_COMM_WORLD, status);
  }
  const int status = leads() ? report_current_exception() : current_exit_status();
  if (status == kStoppedStatus) {
    const auto cause = static_cast<StopCause>(largest(static_cast<int>(stop_cause())));
    announce_stop(cause, static_cast<Saved>(largest(static_cast<int>(saved_so_far()))));
  }
  return status;
}

}  // namespace shape::cluster
