#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "store/measurements.hpp"
#include "store/target_folder.hpp"

namespace shape::store {

/// Where everything in a run's folder lies.
class Run {
 public:
  explicit Run(std::filesystem::path path) : path_(std::move(path)) {}

  /// Throws InputError unless `path` holds a run.
  static Run existing(const std::filesystem::path& path);

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path search_file() const { return path_ / "search.h5"; }
  std::filesystem::path transfer_file() const { return path_ / "transfer.h5"; }
  std::filesystem::path logs_folder() const { return path_ / "logs"; }
  /// Jobs that work side by side each have their own.
  std::filesystem::path costs_file(std::string_view part = "") const;
  /// For the scores of an entry of evaluate.images.
  std::filesystem::path outside_evaluation_file(const std::filesystem::path& images) const;
  std::filesystem::path task_folder(const search::Task& task) const;
  std::filesystem::path proxy_checkpoint_file(const search::Task& task) const {
    return task_folder(task) / "checkpoint.h5";
  }
  void remove_proxy_checkpoint(const search::Task& task) const;
  /// Those that killed jobs left of a finished search's tasks.
  void remove_proxy_checkpoints(const search::History& history) const;

  /// The settings of the last stage that ran, or the defaults.
  Settings settings() const;
  /// Throws InputError if they differ from those stored, and that may not change.
  void save_settings(const Settings& settings, bool may_change = true) const;

  /// Of all jobs, by their start.
  std::vector<Cost> costs() const;

  std::optional<SearchRecord> search() const;
  /// The history to go on from. One without a single score is not worth keeping, and leaves the
  /// user free to change whatever made it fail.
  search::History scored_history() const;
  /// That history or, for a new search, one with its starts: search.starts, and the best trials of
  /// search.warm_start. That run is read only until this one has stored them.
  search::History starting_history(const Settings& settings) const;
  std::optional<std::string> best_schedule(const Settings& settings) const;

  TargetFolder target(std::string_view name, uint32_t seed) const;
  std::vector<TargetFolder> targets() const;
  /// The models of the transfer stage.
  std::vector<TargetFolder> candidates() const;
  /// That stage's table, unless it was made with other settings.
  std::optional<Transfer> transfer(const Settings& settings) const;

  /// Each of target.schedules with each of target.seeds.
  std::vector<Subject> wanted_targets(const Settings& settings) const;
  /// A trial at target size. It is the target `best` where the two would be the same model.
  Subject candidate(const search::Task& trial, const Settings& settings) const;

  /// If the subject's folder holds a model of another schedule, moves it to
  /// `<name>-superseded-<n>`, where it stays whole, and logs that.
  static void supersede(const Subject& subject);

 private:
  std::filesystem::path path_;
};

/// A part's name, as part of a file's.
std::string flat_name(std::string_view part);

}  // namespace shape::store
