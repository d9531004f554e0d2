#pragma once

#include "page/chart.hpp"
#include "search/history.hpp"
#include "search/space.hpp"

namespace shape::page {

/// What the search's Gaussian process makes of some trials. Scores are on its own scale, on which
/// the mean is 0, the deviation 1, and the bad tail drawn in.
struct Beliefs {
  /// Each trial's score (x) and the prediction for it (y) from four fifths of the others.
  Points held_out;
  /// Against each number of the centre, of which a control point pushes its neighbours along to
  /// keep them in order: the mean, within two deviations.
  std::vector<Ribbon> slices;
  double centre = 0;  ///< the mean there
};

/// The trials must all have a score.
Beliefs believe(const search::Space& space, std::span<const search::Evaluation> trials,
                const search::Theta& centre);

}  // namespace shape::page
