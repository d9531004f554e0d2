#pragma once

#include "base/random.hpp"
#include "bayes/matrix.hpp"

namespace shape::bayes {

/// Points `first` to `first + count − 1` of a Sobol sequence in the open unit cube, scrambled by
/// `key`. A coordinate does not depend on how many others there are.
Matrix sobol_points(int dimension, int first, int count, RandomKey key);

/// The first `count` of those points, mapped to standard normal values.
Matrix sobol_normals(int dimension, int count, RandomKey key);

}  // namespace shape::bayes
