#pragma once

#include <cstdint>
#include <vector>

#include "bayes/matrix.hpp"

namespace shape::bayes {

/// The allowed part of the unit cube, and how the surrogate sees it. This base class allows the
/// whole cube and shows it as it is.
class Region {
 public:
  virtual ~Region() = default;

  /// An allowed point for any point of the cube. Allowed points stay where they are.
  virtual Vector place(const Vector& unit) const { return unit; }

  /// The coordinates in which the surrogate measures distances, each of a range of about 1.
  virtual Vector features(const Vector& point) const { return point; }

  /// Turns a gradient with respect to features(place(unit)) into one with respect to `unit`.
  virtual Vector pull_back(const Vector& /*unit*/, const Vector& gradient) const {
    return gradient;
  }
};

struct Trials {
  Matrix points;
  Vector scores;  ///< lower is better; not finite where the trial failed
  /// How far short of its end each trial was scored, from 0 to 1; empty if none was. The aim is
  /// the score at the end, and the process learns how much the others say about it.
  Vector shortfalls;
};

/// The `count` points to try next, as arguments for `region.place`. They keep clear of each other,
/// of `pending` and of the trials. Throws Error unless some trial has a score.
Matrix suggest(const Region& region, const Trials& trials, const Matrix& pending, int count,
               uint32_t seed, uint32_t round);

/// The argument for `region.place` whose features come nearest to these.
Vector nearest(const Region& region, int dimension, const Vector& features);

/// The indices of the trials that have a score, lowest first in the posterior mean less
/// `optimism` deviations.
std::vector<size_t> rank_by_posterior(const Region& region, const Trials& trials,
                                      double optimism = 0);

}  // namespace shape::bayes
