#pragma once

#include "base/settings.hpp"
#include "search/history.hpp"

// What a search costs, and when it ends. Training is counted in whole proxies.
namespace shape::search {

struct Effort {
  int trials;      ///< that fit in search.device_hours
  double seconds;  ///< from start to end, if patience lasts
};

/// A forecast, from the seconds that it takes to train a whole proxy and to score one, and from how
/// many run at once.
Effort effort_of(const SearchSettings& settings, double training, double scoring, int at_once);

/// For a whole search of so many trials, with its baselines and repeats.
double training_of(const SearchSettings& settings, int trials);
double training_so_far(const SearchSettings& settings, const History& history);
/// What the tasks that are pending will add to that.
double training_pending(const SearchSettings& settings, const History& history);

/// If the search is extended, these were spent on finalists that may not be its last.
int repeats_of_trials(const History& history);

/// The most trials, up to search.trials, with which the whole search keeps within
/// search.device_hours at its pace so far. Those that have begun always count.
int affordable_trials(const SearchSettings& settings, const History& history);

/// Why no more trials should start, if there is a reason besides search.trials.
Ending ending_due(const SearchSettings& settings, const History& history);

/// Whether `settings` would start no more trials.
bool has_all_trials(const SearchSettings& settings, const History& history);

}  // namespace shape::search
