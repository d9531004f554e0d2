#pragma once

#include <vector>

#include "base/settings.hpp"
#include "search/history.hpp"
#include "search/propose.hpp"

// What the surrogate is told of a history, and which trials it favours.
namespace shape::search {

/// Each failure, and each score at each rung. A later rung's scores are put on the first one's
/// scale, so that the trials which reach it have the same mean at both.
std::vector<Observation> observations(const SearchSettings& settings, const History& history);

/// The pruned trials that should now go on: the first points, and as many others as the rungs have
/// places for. `is_closing` once no more will come.
std::vector<int> promotions(const SearchSettings& settings, const Space& space,
                            const History& history, bool is_closing);

/// The fully trained trials, best posterior mean first.
std::vector<int> favourites(const SearchSettings& settings, const Space& space,
                            const History& history);

}  // namespace shape::search
