#pragma once

#include "process/named.hpp"
#include "process/schedule.hpp"

namespace shape::process {

struct ScheduleFormula {
  Ladder (*make)(int timesteps, const Values&);
  Schedule::Kind kind = Schedule::Kind::timesteps;
};

/// docs/methods.md has their formulas and sources.
const std::vector<Named<ScheduleFormula>>& named_schedules();

}  // namespace shape::process
