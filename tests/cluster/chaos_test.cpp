// Studies that are killed, or run out of disk, at random moments while `shape` reads them.
// SHAPE_MISHAPS says how often in each test, and SHAPE_SEED picks the moments.
#include <sched.h>
#include <sys/mount.h>

#include <csignal>
#include <fstream>
#include <map>
#include <random>
#include <thread>

#include "programs/programs.hpp"
#include "store/lease.hpp"

namespace shape::testing {
namespace {

namespace fs = std::filesystem;

constexpr std::array kStages = {"search", "target", "sample", "evaluate", "hessian", "transfer"};

int from_environment(const char* name, int otherwise) {
  const char* text = std::getenv(name);
  return text ? std::stoi(text) : otherwise;
}

void pause_for(double seconds) {
  std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
}

/// A shell command in a session of its own, so that all of it can be killed at once.
class Background {
 public:
  explicit Background(const std::string& script) : id_(fork()) {
    if (id_ != 0) return;
    setsid();
    execl("/bin/sh", "sh", "-c", script.c_str(), nullptr);
    _exit(127);
  }
  Background(const Background&) = delete;
  Background& operator=(const Background&) = delete;
  ~Background() { kill_all(); }

  bool is_running() {
    if (!ended_) ended_ = waitpid(id_, &status_, WNOHANG) == id_;
    return !ended_;
  }
  int wait() {
    while (is_running()) pause_for(0.01);
    return WIFEXITED(status_) ? WEXITSTATUS(status_) : 128 + WTERMSIG(status_);
  }

  /// Its living processes whose name starts with `name`.
  std::vector<pid_t> processes(std::string_view name = "") const {
    std::vector<pid_t> found;
    for (const auto& entry : fs::directory_iterator("/proc")) {
      pid_t id = 0;
      std::string command;
      char state = 0;
      std::ifstream(entry.path() / "stat") >> id >> command >> state;
      if (id > 0 && state != 'Z' && getsid(id) == id_ && command.substr(1).starts_with(name))
        found.push_back(id);
    }
    return found;
  }
  void kill_all() {
    for (auto left = processes(); !left.empty(); left = processes()) {
      for (const pid_t id : left) kill(id, SIGKILL);
    }
    wait();
  }

 private:
  pid_t id_;
  int status_ = 0;
  bool ended_ = false;
};

class Chaos : public Programs {
 protected:
  /// Runs a stage on some ranks with a mishap in store for it. Returns whether that struck.
  using Attempt = std::function<bool(const std::string& stage, int ranks)>;

  static std::string command(const std::string& stage, int ranks, const std::string& run) {
    return smoke(ranks, fmt::format("--stage {} --run {} --set checkpoint.every_steps=4 --set "
                                    "checkpoint.every_seconds=0.02 "
                                    R"(--set 'target.schedules=["best", "linear"]')",
                                    stage, run));
  }

  /// Whole studies until the mishaps are used up. Every other one keeps its number of ranks.
  void run_studies(const Attempt& attempt) {
    const int wanted = from_environment("SHAPE_MISHAPS", 6);
    std::map<std::string, int> struck;
    for (int study = 0, mishaps = 0; mishaps < wanted && !HasFailure(); ++study) {
      const bool is_steady = study % 2 == 1;
      const int ranks = is_steady ? 1 + study / 2 % 3 : 1;
      make_undisturbed(ranks);
      fs::remove_all(folder / kRun);
      {
        const std::jthread reader([this](const std::stop_token& stop) { keep_reading(stop); });
        for (const std::string stage : kStages) {
          const auto some_ranks = [&] {
            return is_steady ? ranks : 1 + static_cast<int>(random() % 3);
          };
          for (int left = std::min(wanted / 4, 4) + 1; left > 0 && attempt(stage, some_ranks());
               --left) {
            ++mishaps;
            ++struck[stage];
            expect_whole_files();
          }
          succeed(command(stage, some_ranks(), kRun));
        }
      }
      expect_same_as(std::to_string(ranks), is_steady);
    }
    for (const auto& [stage, count] : struck) fmt::print("{}: {} mishaps\n", stage, count);
    fmt::print("{} reads meanwhile\n", reads_);
  }

  double uniform() { return std::uniform_real_distribution()(random); }

  static constexpr const char* kRun = "disk/run";
  std::mt19937 random{static_cast<uint32_t>(from_environment("SHAPE_SEED", 1))};
  std::map<std::string, double> seconds_of;  ///< each stage's work, without start-up

 private:
  void make_undisturbed(int ranks) {
    const std::string name = std::to_string(ranks);
    if (exists(folder / name)) return;
    succeed(command("all", ranks, name));
    for (const store::Cost& cost : run(name).costs())
      seconds_of[cost.stage] = cost.device_hours * 3600 / ranks;
  }

  void keep_reading(const std::stop_token& stop) {
    for (; !stop.stop_requested(); pause_for(0.1)) {
      if (!exists(folder / kRun / "settings.toml")) continue;
      Background reader(in_folder(
          fmt::format("shape {} {} >/dev/null", ++reads_ % 2 ? "status" : "results", kRun)));
      EXPECT_EQ(reader.wait(), 0);
    }
  }

  /// Every file opens, and no trial that had a score has lost or changed it.
  void expect_whole_files() {
    std::error_code not_yet;
    for (const fs::path& file : fs::recursive_directory_iterator(folder / kRun, not_yet)) {
      if (file.extension() != ".h5") continue;
      const std::string name = file.filename();
      if (name.starts_with("checkpoint")) {
        store::read_checkpoint(file);
      } else if (name.starts_with("part-") || name == "samples.h5") {
        store::read_samples(file, 0, store::count_samples(file));
      } else if (name == "costs.h5") {
        store::read_costs(file);
      } else if (name == "transfer.h5") {
        store::read_transfer(file);
      } else if (name != "search.h5") {
        store::read_header(file);
      }
    }
    const auto trials = run(kRun).scored_history().trials;
    for (const auto& [trial, seconds] : seconds_of_trial_)
      EXPECT_EQ(trials.at(trial).outcome.seconds, seconds);
    for (const search::Evaluation& trial : trials) {
      if (trial.state == search::State::done)
        seconds_of_trial_[trial.task.trial] = trial.outcome.seconds;
    }
  }

  /// Other numbers of ranks sum gradients in another order, so their targets agree only roughly.
  void expect_same_as(const std::string& undisturbed, bool exactly) {
    expect_whole_files();
    seconds_of_trial_.clear();
    const auto trials = [&](const std::string& name) {
      return succeed("shape trials --csv " + name + " | cut -d, -f1-12");
    };
    EXPECT_EQ(trials(kRun), trials(undisturbed));
    EXPECT_EQ(status(kRun)["search"], status(undisturbed)["search"]);
    const auto found = results_without_costs(kRun).flatten();
    const auto expected = results_without_costs(undisturbed).flatten();
    ASSERT_EQ(found.size(), expected.size());
    for (const auto& [key, value] : expected.items()) {
      if (exactly || !value.is_number_float()) {
        EXPECT_EQ(found.at(key), value) << key;
      } else if (key.ends_with("/mean") && key.find("negative_share") == std::string::npos) {
        EXPECT_NEAR(found.at(key), value, 0.02 * std::abs(value.get<double>())) << key;
      }
    }
    EXPECT_EQ(succeed(fmt::format("find {} -name '*partial' -o -name '*damaged' -o -name 'part-*'",
                                  kRun)),
              "");
  }

  std::map<int, double> seconds_of_trial_;  ///< a trial that ran again would have other seconds
  int reads_ = 0;
};

TEST_F(Chaos, KillsLoseNothing) {
  run_studies([&](const std::string& stage, int ranks) {
    Background job(in_folder(command(stage, ranks, kRun) + " >job.log 2>&1"));
    // A job spends most of so short a life starting, but that should get few of the kills.
    const bool while_starting = uniform() < 0.1;
    while (!while_starting && job.is_running() &&
           (!exists(folder / kRun) || store::Lease::holders(folder / kRun).empty())) {
      pause_for(0.005);
    }
    pause_for(uniform() * (while_starting ? 1.5 : 0.4 * seconds_of[stage]));
    const std::vector<pid_t> alive = job.processes("shape_mpi");
    if (random() % 2 == 0 || alive.empty()) {
      job.kill_all();
    } else {
      kill(alive[random() % alive.size()], SIGKILL);
    }
    return job.wait() != 0;
  });
}

TEST_F(Chaos, AFullDiskLosesNothing) {
  const fs::path disk = folder / "disk";
  create_directory(disk);
  ASSERT_EQ(unshare(CLONE_NEWNS), 0) << "this test needs root";
  ASSERT_EQ(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), 0);
  ASSERT_EQ(mount("tmpfs", disk.c_str(), "tmpfs", 0, nullptr), 0);
  const auto leave_free = [&](double bytes) {
    const fs::space_info space = fs::space(disk);
    const std::string size = fmt::format("size={:.0f}", space.capacity - space.free + bytes + 1);
    EXPECT_EQ(mount(nullptr, disk.c_str(), nullptr, MS_REMOUNT, size.c_str()), 0);
  };
  const std::map<std::string, double> most_bytes = {{"search", 6e5},  {"target", 1e7},
                                                    {"sample", 4e5},  {"evaluate", 6e4},
                                                    {"hessian", 1e5}, {"transfer", 1e7}};

  run_studies([&](const std::string& stage, int ranks) {
    leave_free(std::pow(uniform(), 2) * most_bytes.at(stage));
    const Result result = shell(command(stage, ranks, kRun));
    leave_free(1e9);
    if (result.status == 0) return false;
    EXPECT_EQ(result.status, 1);
    EXPECT_THAT(result.errors, ::testing::HasSubstr("No space left on device"));
    return true;
  });
  umount(disk.c_str());
}

}  // namespace
}  // namespace shape::testing
