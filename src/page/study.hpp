#pragma once

#include "report/results.hpp"

namespace shape::page {

struct Schedule {
  std::string name;
  std::string spec;
};

/// One score of the targets against the training images.
struct Contest {
  struct Entrant : Schedule {
    std::map<uint32_t, double> by_seed;

    std::vector<double> scores() const;
    stats::Summary summary() const { return stats::summarise(scores()); }
  };

  Score score = Score::frechet;
  store::Measured yardstick;      ///< its value means nothing
  std::vector<Entrant> entrants;  ///< best first

  bool is_higher_better() const { return as_cost(score, 1) < as_cost(score, 0); }
  void rank();
  const Entrant* find(std::string_view name) const;
  /// "fid of 50000 samples (lower is better)"
  std::string title() const;
  /// Why `other` does not compare with these scores; empty if it does.
  std::string mismatch(const store::Measured& other) const;
};

/// All that the page shows of a run, read at one time.
struct Study {
  explicit Study(const store::Run& run);

  std::string name;
  Settings settings;
  std::optional<store::SearchRecord> search;
  std::optional<search::Standing> best;
  report::Results results;
  std::string data;  ///< the images' fingerprint, if any result has one
  bool is_running = false;

  /// The best, or the lowest trial so far; then the other targets and the search's baselines.
  std::vector<Schedule> schedules;
  /// The first is the one that ranks the schedules.
  std::vector<Contest> contests;

  struct Picture {
    std::string title;
    std::filesystem::path file;
    std::string png;  ///< empty if it is too large
    bool is_preview;  ///< from the end of training, and not from the samples that are scored
  };
  std::vector<Picture> pictures;

  std::string objective() const;
  double device_hours() const;
};

}  // namespace shape::page
