#include <fstream>

#include <nlohmann/json.hpp>

#include "base/files.hpp"
#include "base/progress.hpp"
#include "base/stop.hpp"
#include "cluster/child.hpp"
#include "process/schedule.hpp"
#include "search/rungs.hpp"
#include "study/scorer.hpp"

namespace shape::study {
namespace {

namespace fs = std::filesystem;
using search::Outcome;
using search::Task;

/// The last line that is not blank. A progress bar's carriage return ends a line too.
std::string last_line(const fs::path& file) {
  constexpr uintmax_t kTail = 4096;
  std::ifstream stream(file, std::ios::binary);
  stream.seekg(static_cast<std::streamoff>(file_size(file) - std::min(file_size(file), kTail)));
  std::string text{std::istreambuf_iterator(stream), {}};
  text.erase(text.find_last_not_of(" \t\r\n") + 1);
  return text.substr(text.find_last_of("\r\n") + 1);
}

/// Short, and free of anything that a terminal would act on.
std::string excerpt(const std::string& line) {
  return nlohmann::json(line.substr(0, 200))
      .dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

/// A trainer that is stopped may have saved some work if it wrote to its folder.
std::optional<std::string> run_noting_saves(const cluster::Child& child) {
  const fs::path request = child.arguments.back();
  try {
    return cluster::run_child(child);
  } catch (const Stopped&) {
    for (const auto& entry : fs::recursive_directory_iterator(request.parent_path())) {
      if (entry.path() == child.output || entry.path() == child.errors || entry.path() == request)
        continue;
      if (entry.is_regular_file() && entry.last_write_time() >= last_write_time(request))
        note_saved(Saved::trainers_files);
    }
    throw;
  }
}

class CommandScorer final : public Scorer {
 public:
  explicit CommandScorer(const Session& session)
      : settings_(session.settings()),
        run_(session.run()),
        gpu_(cluster::gpu_for_child(session.world(), settings_.device)) {}

  int lanes() const override { return std::max(settings_.search.lanes, 1); }

  Json score(std::span<const Task> wave) override {
    return side_by_side(wave, [this](const Task& task) {
      const Stopwatch watch;
      Outcome outcome = run(task);
      outcome.seconds = watch.seconds();
      // On a full disk this throws, and the trial is not blamed for the log that it could not
      // write.
      publish_bytes(run_.task_folder(task) / "outcome.json",
                    Json(outcome).dump(-1, ' ', false, Json::error_handler_t::replace) + '\n');
      return Json(outcome);
    });
  }

 private:
  Outcome run(const Task& task) const {
    const fs::path folder = fs::absolute(run_.task_folder(task));
    cluster::Child child{.arguments = settings_.search.command,
                         .gpu = gpu_,
                         .output = folder / "stdout.log",
                         .errors = folder / "stderr.log",
                         .timeout_seconds = settings_.search.timeout_seconds};
    child.arguments.push_back(folder / "trial.json");
    publish_bytes(child.arguments.back(), request(task, folder).dump() + '\n');

    if (const auto failure = run_noting_saves(child)) {
      const std::string hint = exists(child.errors) ? last_line(child.errors) : "";
      return {.failure =
                  fmt::format("{}{}; see {}", *failure,
                              hint.empty() ? "" : " after " + excerpt(hint), folder.string())};
    }
    const std::string line = last_line(child.output);
    char* end = nullptr;
    const double score = std::strtod(line.c_str(), &end);
    if (!line.empty() && *end == '\0') return {.score = score};
    return {.failure = fmt::format("the command's last line, {}, is not a number; see {}",
                                   excerpt(line), folder.string())};
  }

  nlohmann::json request(const Task& task, const fs::path& folder) const {
    const process::Ladder ladder =
        process::make_ladder(task.schedule, settings_.timesteps, settings_.data.spectrum);
    const bool is_trial = task.trial >= 0;
    return {{"trial", is_trial ? nlohmann::json(task.trial) : nullptr},
            {"theta", is_trial ? nlohmann::json(task.theta) : nullptr},
            {"schedule", task.schedule},
            {"seed", task.seed},
            {"betas", ladder.betas()},
            {"steps", search::steps_with(settings_, task.rungs_left)},
            {"final_steps", settings_.proxy.training.steps},
            {"folder", folder.string()}};
  }

  const Settings& settings_;
  const store::Run& run_;
  std::string gpu_;
};

}  // namespace

std::unique_ptr<Scorer> make_command_scorer(const Session& session) {
  return std::make_unique<CommandScorer>(session);
}

}  // namespace shape::study
