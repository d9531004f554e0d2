#pragma once

#include "store/measurements.hpp"

namespace shape::jobs {

/// What this program was built from.
store::Software software();

}  // namespace shape::jobs
