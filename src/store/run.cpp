#include "store/run.hpp"

#include <algorithm>
#include <ranges>

#include "base/betas.hpp"
#include "base/files.hpp"
#include "base/log.hpp"
#include "process/schedule.hpp"

namespace shape::store {
namespace fs = std::filesystem;
namespace {

constexpr std::string_view kSettingsFile = "settings.toml";
constexpr std::string_view kSettingsHeading = "# Kept by shape_mpi, which rewrites this file.";

/// A schedule's name as a file's. A long spline keeps its start, and a hash of the whole.
std::string folder_name(std::string_view schedule) {
  constexpr size_t kLongest = 200;
  std::string name = short_name(schedule);
  if (name.size() <= kLongest) return name;
  return fmt::format("{}-{:016x}", name.substr(0, 40), hash_of(schedule));
}

/// The folders of each seed of a schedule.
std::vector<TargetFolder> seeds_in(const fs::path& schedule) {
  std::vector<TargetFolder> folders;
  std::error_code not_a_folder;
  for (const auto& seed : fs::directory_iterator(schedule, not_a_folder)) {
    if (seed.is_directory()) folders.emplace_back(seed.path());
  }
  return folders;
}

std::vector<TargetFolder> models_in(const fs::path& root) {
  std::vector<TargetFolder> folders;
  std::error_code not_a_folder;
  for (const auto& schedule : fs::directory_iterator(root, not_a_folder)) {
    std::ranges::copy(seeds_in(schedule), std::back_inserter(folders));
  }
  std::ranges::sort(folders, {}, &TargetFolder::path);
  return folders;
}

/// The SPEC that an entry of target.schedules stands for. It may be the short name of betas that
/// the run holds.
std::string spelt_out(const std::string& name, const Run& run, const Settings& settings) {
  const auto [first, additions] = split_spec(name);
  if (first == "best") {
    const auto best = run.best_schedule(settings);
    return best ? *best + additions : "";
  }
  if (!is_short_name(name)) return name;
  std::vector<std::string> known = settings.search.baselines;
  for (const std::string& stored : {first, name}) {
    for (const TargetFolder& folder : seeds_in(run.path() / "target" / stored)) {
      if (const auto header = folder.header()) known.push_back(header->schedule);
    }
  }
  for (const std::string& spec : known) {
    if (const std::string betas = split_spec(spec).first; short_name(betas) == first)
      return betas + additions;
  }
  return name;
}

/// They take up to half of the first points that search.starts leaves.
std::vector<std::string> warm_starts(const Settings& settings) {
  const SearchSettings& s = settings.search;
  const int count = (s.initial - static_cast<int>(s.starts.size()) + 1) / 2;
  const auto record = Run(s.warm_start).search();
  if (!record || !record->history.lowest()) {
    throw InputError("search.warm_start: {} holds no search with a fully trained trial",
                     s.warm_start);
  }
  if (count == 0) {
    throw InputError("search.starts leaves no room for search.warm_start; raise search.initial");
  }
  return search::leaders(record->history, count);
}

}  // namespace

Run Run::existing(const fs::path& path) {
  if (!fs::exists(path / kSettingsFile)) {
    if (const fs::path logs = Run(path).logs_folder(); fs::exists(logs)) {
      throw InputError(
          "no job has begun to write {}. They are still in the queue, or their logs in {} say why "
          "not",
          path.string(), logs.string());
    }
    throw InputError("{} is not a run: it has no {}", path.string(), kSettingsFile);
  }
  return Run(path);
}

fs::path Run::task_folder(const search::Task& task) const {
  const std::string name =
      task.trial < 0 ? folder_name(task.schedule) : fmt::format("{:04}", task.trial);
  return path_ / "trials" / name / fmt::format("seed-{}", task.seed);
}

void Run::remove_proxy_checkpoint(const search::Task& task) const {
  remove_unpublished(task_folder(task));
  fs::remove(proxy_checkpoint_file(task));
}

void Run::remove_proxy_checkpoints(const search::History& history) const {
  for (const auto* group : {&history.trials, &history.baselines, &history.repeats}) {
    for (const search::Evaluation& evaluation : *group) remove_proxy_checkpoint(evaluation.task);
  }
}

fs::path Run::costs_file(std::string_view part) const {
  return part.empty() ? path_ / "costs.h5" : path_ / "costs" / (flat_name(part) + ".h5");
}

std::vector<Cost> Run::costs() const {
  std::vector<Cost> all = fs::exists(costs_file()) ? read_costs(costs_file()) : std::vector<Cost>();
  std::error_code no_parts;
  for (const fs::path& file : fs::directory_iterator(path_ / "costs", no_parts)) {
    if (file.extension() == ".h5") std::ranges::copy(read_costs(file), std::back_inserter(all));
  }
  std::ranges::stable_sort(all, {}, &Cost::started);
  return all;
}

fs::path Run::outside_evaluation_file(const fs::path& images) const {
  return path_ / "images" / fmt::format("{:016x}", hash_of(images.native())) / "evaluation.h5";
}

Settings Run::settings() const {
  const fs::path file = path_ / kSettingsFile;
  if (!fs::exists(file)) return {};
  const std::string text = read_file(file);
  if (text.find(kSettingsHeading) == std::string::npos) {
    throw InputError(
        "{} was not written by SHAPE, which needs that name for a run's own settings. Use another "
        "--run, or rename the file and pass it with --config",
        file.string());
  }
  return from_toml(text, file.string());
}

void Run::save_settings(const Settings& settings, bool may_change) const {
  const fs::path file = path_ / kSettingsFile;
  const std::string text = fmt::format("{}\n{}", kSettingsHeading, to_toml(settings));
  if (fs::exists(file) && read_file(file) == text) return;
  if (fs::exists(file) && !may_change) {
    throw InputError(
        "other jobs are writing {} with other settings, which {} lists; use those or wait",
        path_.string(), file.string());
  }
  publish_bytes(file, text);
}

std::optional<SearchRecord> Run::search() const {
  if (!fs::exists(search_file())) return std::nullopt;
  return read_search(search_file());
}

search::History Run::scored_history() const {
  const auto record = search();
  return record && record->history.has_a_score() ? record->history : search::History{};
}

search::History Run::starting_history(const Settings& settings) const {
  const auto record = search();
  if (record && record->history.has_a_score()) return record->history;
  const SearchSettings& s = settings.search;
  search::History history{.starts = s.starts};
  for (std::string& spec : history.starts) {
    if (schedule_of(spec) != process::kConstantRate || settings.data.spectrum.empty()) continue;
    spec = fmt::format("{}:{}{}", process::kConstantRate, settings.data.spectrum,
                       split_spec(spec).additions);
  }
  if (s.warm_start.empty()) return history;

  const bool has_copy = record && record->provenance.settings.search.warm_start == s.warm_start;
  const size_t named = has_copy ? record->provenance.settings.search.starts.size() : 0;
  const std::vector<std::string> inherited =
      has_copy ? record->history.starts : warm_starts(settings);
  std::ranges::copy(inherited | std::views::drop(named), std::back_inserter(history.starts));
  return history;
}

std::optional<std::string> Run::best_schedule(const Settings& settings) const {
  const auto record = search();
  return record ? record->best_schedule(settings) : std::nullopt;
}

TargetFolder Run::target(std::string_view name, uint32_t seed) const {
  return TargetFolder(path_ / "target" / folder_name(name) / fmt::format("seed-{}", seed));
}

std::vector<TargetFolder> Run::targets() const { return models_in(path_ / "target"); }

std::vector<TargetFolder> Run::candidates() const { return models_in(path_ / "transfer"); }

std::optional<Transfer> Run::transfer(const Settings& settings) const {
  if (!fs::exists(transfer_file())) return std::nullopt;
  Transfer stored = read_transfer(transfer_file());
  if (!are_compatible(stored.provenance.settings, settings, kTransfer)) return std::nullopt;
  return stored;
}

std::vector<Subject> Run::wanted_targets(const Settings& settings) const {
  const std::vector<uint32_t> seeds = settings.seeds_of_targets();
  std::vector<Subject> subjects;
  const auto add = [&](const Subject& subject) {
    if (std::ranges::count(subjects, subject.path, &Subject::path) == 0)
      subjects.push_back(subject);
  };
  for (const std::string& name : settings.target_schedules) {
    const std::string schedule = spelt_out(name, *this, settings);
    const std::string shown = short_name(name);
    if (schedule.starts_with(kImportedPrefix)) {
      add({shown, schedule, settings.seed, 0, {}, target(name, settings.seed).path()});
      continue;
    }
    for (const uint32_t seed : seeds) {
      add({seeds.size() > 1 ? fmt::format("{} with seed {}", shown, seed) : shown, schedule, seed,
           settings.target.training.steps, settings.hessian.steps, target(name, seed).path()});
    }
  }
  return subjects;
}

Subject Run::candidate(const search::Task& trial, const Settings& settings) const {
  Subject subject{fmt::format("trial {}", trial.trial),
                  trial.schedule,
                  settings.seed,
                  settings.transfer_steps(),
                  {},
                  target("best", settings.seed).path()};
  subject.is_borrowed = subject.is_trained();
  if (!subject.is_borrowed) {
    subject.path = path_ / "transfer" / fmt::format("trial-{:04}", trial.trial) /
                   fmt::format("seed-{}", subject.seed);
  }
  return subject;
}

void Run::supersede(const Subject& subject) {
  const auto header = subject.folder().header();
  if (!header || header->schedule == subject.schedule) return;
  for (int number = 1;; ++number) {
    fs::path aside = fmt::format("{}-superseded-{}", subject.path.parent_path().string(), number);
    fs::create_directories(aside);
    aside /= subject.path.filename();
    if (fs::exists(aside)) continue;
    fs::rename(subject.path, aside);
    return log::info("{} is now another schedule; the old one's model is in {}", subject.name,
                     aside.string());
  }
}

std::string flat_name(std::string_view part) {
  std::string name(part);
  std::ranges::replace(name, '/', '-');
  return name;
}

}  // namespace shape::store
