#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/betas.hpp"
#include "store/records.hpp"

namespace shape::store {

/// The samples of one model under one choice of sampler, steps and count, with their scores.
/// Other choices have other folders, so a change of settings loses nothing.
class SampleFolder {
 public:
  explicit SampleFolder(std::filesystem::path path) : path_(std::move(path)) {}

  const std::filesystem::path& path() const { return path_; }
  /// It is written once all the parts are there.
  std::filesystem::path samples_file() const { return path_ / "samples.h5"; }
  std::filesystem::path picture_file() const { return path_ / "samples.png"; }
  std::filesystem::path evaluation_file() const { return path_ / "evaluation.h5"; }

  std::filesystem::path part_file(int first) const;
  /// By the number of their first image.
  std::map<int, std::filesystem::path> parts() const;

 private:
  std::filesystem::path path_;
};

/// RUN/target/<name>/seed-<N>: one schedule trained at full size.
class TargetFolder {
 public:
  explicit TargetFolder(std::filesystem::path path) : path_(std::move(path)) {}

  const std::filesystem::path& path() const { return path_; }
  std::string name() const { return path_.parent_path().filename(); }

  /// It is written last, so its presence means that training has left all its files.
  std::filesystem::path model_file() const { return path_ / "model.h5"; }
  std::filesystem::path metrics_file() const { return path_ / "metrics.h5"; }
  std::filesystem::path picture_file() const { return path_ / "samples.png"; }
  std::filesystem::path checkpoint_file(int step) const;
  SampleFolder samples(int step, const Settings& settings) const;
  std::filesystem::path hessian_file(int step, const HessianSettings& settings) const;

  /// Gives these the plain names samples.h5, samples.png, evaluation.h5 and hessian.h5.
  void present(const SampleFolder& samples) const;
  void present_hessian(const std::filesystem::path& file) const;

  /// The header of the most advanced weights that can be read.
  std::optional<TargetHeader> header() const;

  /// Rising.
  std::vector<int> checkpoint_steps() const;
  std::optional<int> nearest_checkpoint(int step) const;

  /// The newest checkpoint that can be read. Newer ones are set aside, with a warning.
  std::optional<Checkpoint> recover_checkpoint() const;

  /// Deletes all checkpoints but the last two and the one nearest to each of `kept_steps`.
  void prune_checkpoints(const std::vector<int>& kept_steps) const;

  /// Before training goes further: renames a finished model and its picture after their step, and
  /// takes the plain names from its measurements.
  void retire_model() const;

 private:
  std::filesystem::path path_;
};

/// A model that a run's settings ask for.
struct Subject {
  std::string name;      ///< as messages give it
  std::string schedule;  ///< a SPEC, never `best`; empty while the search is unfinished
  uint32_t seed = 0;
  int steps = 0;
  std::vector<int> listed_steps;  ///< at which its Hessian is wanted
  std::filesystem::path path;
  bool is_borrowed = false;  ///< the folder is another subject's, whose plain names it leaves alone

  TargetFolder folder() const { return TargetFolder(path); }
  SampleFolder samples(const Settings& settings) const {
    return folder().samples(steps, with_method(settings, schedule));
  }
  bool is_imported() const { return schedule.starts_with(kImportedPrefix); }
  int halfway() const { return steps / 2; }

  /// Whether its folder holds the finished model of this schedule and length.
  bool is_trained() const;
  /// Those whose checkpoints stay for good: the listed ones and the halfway one.
  std::vector<int> kept_steps() const;
  /// The listed steps, or without any the stored step that is nearest to halfway.
  std::vector<int> hessian_steps() const;
};

}  // namespace shape::store
