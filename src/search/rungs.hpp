#pragma once

#include <vector>

#include "base/settings.hpp"
#include "search/history.hpp"

// Successive halving. A candidate trains to the first rung, is scored and is pruned. From each
// rung, one in search.reduction is then carried on to the next, and in the end to proxy.steps. The
// first points all go on, to show the surrogate what early scores say about late ones.
namespace shape::search {

/// Of proxy.steps, what a candidate has trained with so many rungs left.
double share_of_steps(const SearchSettings& settings, int rungs_left);
int steps_with(const Settings& settings, int rungs_left);
/// The steps of the rung that a task goes on from; 0 if there is none.
int steps_before(const Settings& settings, const Task& task);

/// How many of `scored` trials go on from a rung. When no more will come, it is rounded up.
int quota(const SearchSettings& settings, int scored, bool is_closing);

/// What each task of `evaluation` came to, from its first rung on, as far as that is known. Their
/// seconds are shared out by their steps.
std::vector<std::pair<Task, Outcome>> outcomes_of(const SearchSettings& settings,
                                                  const Evaluation& evaluation);

}  // namespace shape::search
