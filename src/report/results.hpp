#pragma once

#include "report/figures.hpp"
#include "store/run.hpp"

namespace shape::report {

/// One of the targets that the settings ask for, as far as it has come.
struct Model {
  store::Subject subject;
  bool is_trained = false;
  store::Metrics metrics;  ///< empty before training starts
  std::vector<store::Measured> scores;
  std::map<int, store::Curvature> curvatures;  ///< by step

  /// The same for all seeds of a schedule.
  std::string name() const { return subject.folder().name(); }
};

/// What a run holds for its present settings. Results of other settings, or of a model that has
/// been superseded or is being trained on, never show beside them.
struct Results {
  std::vector<Model> models;
  Figures scores;
  std::map<int64_t, Figures> outside;  ///< by their number of images
  struct AtStep {
    Figures own;
    Figures common;
    int unconverged = 0;
    bool share_is_vague = false;
  };
  std::map<int, AtStep> hessian;
  Figures training;
  std::optional<store::Transfer> transfer;
  std::vector<std::pair<std::string, double>> device_hours;
};

Results collect(const store::Run& run, const Settings& settings);

/// "20 samples at 50 steps", and which models have a sampler or a number of steps of their own.
std::string describe_sampling(const Results& results, const Settings& settings);

/// Those after the search.
std::vector<std::string> stages_to_run(const Results& results, const Settings& settings);

}  // namespace shape::report
