#pragma once

#include "bayes/matrix.hpp"

namespace shape::bayes {

/// Scores as a Gaussian process can model them: in the same order, with the bad tail drawn in, and
/// standardised. The result does not depend on their unit or origin. A score that is not finite is
/// a failure, and ranks with the worst. Throws Error if all are failures.
Vector warp_scores(const Vector& scores);

}  // namespace shape::bayes
