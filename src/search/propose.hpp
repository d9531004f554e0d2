#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "search/space.hpp"

namespace shape::search {

struct Observation {
  Theta theta;
  std::optional<double> score;  ///< lower is better; empty or not finite if the trial failed
  double shortfall = 0;         ///< how far from fully trained, from 0 to 1
  int trial = 0;
};

/// Points `first` to `first + count − 1` of the scrambled Sobol sequence that `seed` picks.
std::vector<Theta> sobol_candidates(const Space& space, int first, int count, uint32_t seed);

/// A search's first `count` points: the candidates most like the methods of `starts`, and then the
/// rest of the Sobol sequence.
std::vector<Theta> opening(const Space& space, std::span<const std::string> starts, int count,
                           uint32_t seed);

/// The `count` schedules to try next, given that `pending` are being tried already.
/// A pure function of its arguments. Throws Error unless some observation has a score.
std::vector<Theta> propose(const Space& space, std::span<const Observation> history,
                           std::span<const Theta> pending, int count, uint32_t seed,
                           uint32_t round);

/// The indices of the observations that have a score, lowest first in the posterior mean less
/// `optimism` deviations. Of over a thousand, it leaves out some of the worse ones.
std::vector<size_t> rank_by_posterior(const Space& space, std::span<const Observation> history,
                                      double optimism = 0);

}  // namespace shape::search
