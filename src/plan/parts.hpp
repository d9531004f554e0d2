#pragma once

#include "plan/prerequisites.hpp"

namespace shape::plan {

/// A piece of a study that one job can do while others do the rest.
struct Part {
  std::string name;  ///< `search`, `target/<schedule>/seed-<N>` or `transfer/<number>`
  Stages stages;
  bool needs_search = false;
  int index = 0;  ///< among the run's targets, or its transfer candidates
};

/// Together they leave only transfer's table and evaluate.images for a job on the whole run.
std::vector<Part> parts_of(const store::Run& run, const Settings& settings);

/// That part, with those of its stages that are `asked`. Throws InputError if there are none.
Part find_part(const store::Run& run, const Settings& settings, const std::string& name,
               Stages asked);

/// Each of target.schedules with each of target.seeds, or just the part's.
std::vector<store::Subject> targets_of(const store::Run& run, const Settings& settings,
                                       const std::optional<Part>& part);

/// A transfer part's model. There is none if it is the target `best`, which has a part of its own.
std::optional<store::Subject> candidate_of(const store::Run& run, const Settings& settings,
                                           const Part& part);

}  // namespace shape::plan
