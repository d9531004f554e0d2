#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/records.hpp"
#include "base/settings.hpp"
#include "base/spec.hpp"
#include "search/history.hpp"

// The HDF5 files of a run, as docs/format.md gives them.
namespace shape::store {

inline constexpr int kFormatVersion = 1;

/// A file is cut short or is not what its name says. One of a newer format is an InputError too,
/// but not this kind, so that nothing treats it as rubbish.
class Damaged : public InputError {
 public:
  using InputError::InputError;
};

/// What `read` returns. It is tried again if a file goes from under it, as a writer's files do.
auto despite_writers(const auto& read) {
  for (int attempt = 0; attempt < 3; ++attempt) {
    try {
      return read();
    } catch (const Damaged&) {
      continue;
    } catch (const std::filesystem::filesystem_error&) {
      continue;
    }
  }
  return read();
}

/// What a result was made from. Every file carries it, so that none can be mixed with the wrong
/// settings or images, however the run's folder was copied or edited.
struct Provenance {
  Settings settings;
  std::string data;  ///< the images' fingerprint; empty where `search.command` read its own
  bool is_float_data = false;

  /// With the settings that a model of `spec` has.
  Provenance of_method(std::string_view spec) const {
    return {with_method(settings, spec), data, is_float_data};
  }
};

struct SearchRecord {
  Provenance provenance;
  search::History history;
  std::optional<double> seconds_left;

  /// The SPEC that `best` stands for, if the search has finished the trials that `now` asks.
  std::optional<std::string> best_schedule(const Settings& now) const;
};

/// What heads each of a target's files.
struct TargetHeader {
  Provenance provenance;
  std::string schedule;  ///< a SPEC, never `best`
  int step = 0;
  uint32_t seed = 0;
};

struct Model {
  TargetHeader header;
  NamedArrays weights;
  NamedArrays ema;
  NamedArrays units;  ///< of float data: each channel's `mean` and `deviation`
};

struct Checkpoint : Model {
  NamedArrays first_moment;
  NamedArrays second_moment;
  TrainingCounters counters;
  std::vector<float> level_errors;  ///< of an adaptive schedule
  std::vector<StepRecord> curve;
  std::vector<Validation> validations;
  std::optional<double> seconds;  ///< that a proxy has taken so far
};

struct Metrics {
  TargetHeader header;
  std::vector<StepRecord> curve;
  std::vector<Validation> validations;
  std::optional<double> seconds_left;
  std::optional<double> validation_loss;  ///< this and the next: once training has finished
  std::optional<double> denoising_error;
};

void write_search(const std::filesystem::path& file, const SearchRecord& record);
void write_model(const std::filesystem::path& file, const Model& model);
void write_checkpoint(const std::filesystem::path& file, const Checkpoint& checkpoint);
void write_metrics(const std::filesystem::path& file, const Metrics& metrics);

SearchRecord read_search(const std::filesystem::path& file);
TargetHeader read_header(const std::filesystem::path& file);
/// The group `weights`, `ema` or `units` of a model or a checkpoint.
NamedArrays read_weights(const std::filesystem::path& file, const std::string& group);
Checkpoint read_checkpoint(const std::filesystem::path& file);
Metrics read_metrics(const std::filesystem::path& file);

}  // namespace shape::store
