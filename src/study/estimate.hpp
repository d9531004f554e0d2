#pragma once

#include "study/session.hpp"

namespace shape::study {

/// What a stage needs from its start, on this job's ranks. NaN where that is not known.
struct Estimate {
  std::string stage;
  double seconds = NAN;
  double device_bytes = NAN;  ///< at its peak, on one rank's GPU or else in its share of the host
  double leader_bytes = 0;    ///< in rank 0's host memory, besides
  double disk_bytes = 0;
  std::string memory_keys;  ///< the settings that lower device_bytes
};

/// Adds `need`, so many `times`, to its stage. Times and disk add up; memory is the hungriest's.
void add(std::vector<Estimate>& stages, const Estimate& need, double times = 1);

/// Tries each stage's work for a moment. All ranks make the call.
std::vector<Estimate> estimate_stages(Session& session);

}  // namespace shape::study
