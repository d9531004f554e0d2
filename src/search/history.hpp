#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/records.hpp"
#include "search/spline_space.hpp"

namespace shape::search {

/// A pruned trial has stopped at a rung. It may yet be carried on.
enum class State { pending, done, failed, pruned };
inline constexpr std::array<std::string_view, 4> kStateNames = {"pending", "done", "failed",
                                                                "pruned"};

/// One schedule to be scored with one seed.
struct Task {
  int trial = -1;  ///< −1 for a baseline
  std::string schedule;
  Theta theta;  ///< empty for a baseline
  uint32_t seed = 0;
  int rungs_left = 0;  ///< between where it stops and proxy.steps

  /// As messages give it.
  std::string name(uint32_t search_seed) const;
};

struct Outcome {
  double score = NAN;
  Scores scores = {NAN, NAN, NAN};  ///< known for the built-in proxy
  double seconds = 0;
  std::string failure;          ///< why there is no score
  std::vector<double> partial;  ///< the score at each rung that it has reached
};

struct Evaluation {
  Task task;
  int round = 0;
  State state = State::pending;
  Outcome outcome;
};

/// The setting that ended a search short of search.trials, with its value then.
struct Ending {
  std::optional<double> device_hours;
  std::optional<double> patience;

  bool operator==(const Ending&) const = default;
};

/// Everything that a search has asked and been told.
struct History {
  std::vector<Evaluation> trials;
  std::vector<Evaluation> baselines;
  std::vector<Evaluation> repeats;
  std::vector<int> finalists;  ///< trial numbers; empty while there are trials to start
  std::vector<uint32_t> fresh_seeds;
  std::vector<std::string> starts;  ///< SPECs that the first trials lie nearest to
  Ending ending;

  int count(State state) const;
  /// Nothing is pending, every finalist has been judged, and some have a score.
  bool finished() const;

  /// Whether some trial that has not failed has a score, if only at a rung.
  bool has_a_score() const;

  /// The fully trained trial with the lowest score so far, if there is one.
  const Evaluation* lowest() const;
};

/// A finalist or baseline, judged on the fresh seeds; without any, on its first score.
struct Standing {
  Task task;
  int seeds = 0;
  int failures = 0;
  double mean = NAN;
  double standard_error = NAN;

  bool is_baseline() const { return task.trial < 0; }
};

/// Best first. Empty until the search is finished.
std::vector<Standing> standings(const History& history);

/// The schedule called `best`: the leading finalist of a finished search.
std::optional<Standing> best(const History& history);

/// Up to `count` SPECs of a search's best trials: its finalists, and then by score.
std::vector<std::string> leaders(const History& history, int count);

/// Up to `count` fully trained trials, evenly spaced in rank from the best to the worst.
std::vector<Evaluation> spread(const History& history, int count);

}  // namespace shape::search
