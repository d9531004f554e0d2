#include "cluster/child.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <thread>

#include "base/error.hpp"
#include "base/progress.hpp"
#include "base/stop.hpp"

namespace shape::cluster {
namespace {

// With these, a child that uses MPI or torch.distributed would try to join this job.
constexpr auto kHiddenPrefixes = std::to_array<std::string_view>(
    {"OMPI_", "OPAL_", "PMI_", "PMIX_", "PRTE_", "SLURM_PMIX", "SLURM_STEP_",
     "SLURM_PROCID=", "SLURM_LOCALID=", "SLURM_NTASKS", "SLURM_NPROCS=", "CUDA_VISIBLE_DEVICES="});

constexpr double kSecondsToSave = 10;
constexpr int kCouldNotStart = 127;  // as in a shell

std::vector<std::string> environment_for(const Child& child) {
  std::vector<std::string> variables = {"CUDA_VISIBLE_DEVICES=" + child.gpu};
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    const auto hides = [&](std::string_view prefix) { return variable.starts_with(prefix); };
    if (std::ranges::none_of(kHiddenPrefixes, hides)) variables.emplace_back(variable);
  }
  return variables;
}

std::vector<char*> pointers(std::vector<std::string>& strings) {
  std::vector<char*> list(strings.size() + 1);
  std::ranges::transform(strings, list.begin(), [](std::string& text) { return text.data(); });
  return list;
}

/// Starts the child at the head of a process group of its own. Unlike posix_spawn, forking lets it
/// ask to die with this process, so that a killed job leaves no trainer on the GPU.
pid_t spawn(const Child& child) {
  std::vector<std::string> arguments = child.arguments;
  std::vector<std::string> variables = environment_for(child);
  const std::vector<char*> argument_list = pointers(arguments);
  const std::vector<char*> environment = pointers(variables);

  const pid_t id = fork();
  if (id < 0) throw Error("cannot start {}: {}", arguments[0], std::strerror(errno));
  setpgid(id, id);  // on both sides, whichever runs first
  if (id > 0) return id;

  prctl(PR_SET_PDEATHSIG, SIGKILL);
  constexpr int kWrite = O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC;
  if (dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO) >= 0 &&
      dup2(open(child.output.c_str(), kWrite, 0666), STDOUT_FILENO) >= 0 &&
      dup2(open(child.errors.c_str(), kWrite, 0666), STDERR_FILENO) >= 0) {
    execvpe(argument_list[0], argument_list.data(), environment.data());
  }
  _exit(kCouldNotStart);
}

/// Leaves the process unreaped, so that its id still names its group.
bool has_ended(pid_t id) {
  siginfo_t info{};
  return waitid(P_PID, id, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

/// Whether it ended in time.
bool wait_for(pid_t id, double seconds, bool (*should_give_up)()) {
  for (const Stopwatch waited; !has_ended(id);) {
    if (waited.seconds() > seconds || should_give_up()) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return true;
}

}  // namespace

std::optional<std::string> run_child(const Child& child) {
  const pid_t id = spawn(child);
  const bool timed_out = !wait_for(id, child.timeout_seconds, stop_requested) && !stop_requested();
  if (stop_requested()) {
    kill(-id, SIGTERM);
    wait_for(id, kSecondsToSave, [] { return false; });
  }
  kill(-id, SIGKILL);
  int status = 0;
  waitpid(id, &status, 0);

  const bool succeeded = WIFEXITED(status) && WEXITSTATUS(status) == 0;
  // SLURM signals every process of a job, and the child may hear before this one does.
  if (!succeeded && !timed_out) std::this_thread::sleep_for(std::chrono::milliseconds(100));
  // A trainer that is told to stop may well exit with 0, after a loss that is not its score.
  if (stop_requested()) throw Stopped("the command was stopped");
  if (succeeded) return std::nullopt;
  if (timed_out) {
    return fmt::format("the command ran past search.timeout_seconds ({})", child.timeout_seconds);
  }
  if (WIFSIGNALED(status)) {
    return fmt::format("the command was killed by signal {}", WTERMSIG(status));
  }
  if (WEXITSTATUS(status) == kCouldNotStart) return "the command, or one it calls, could not start";
  return fmt::format("the command exited with status {}", WEXITSTATUS(status));
}

}  // namespace shape::cluster
