#pragma once

#include "store/run.hpp"

namespace shape::report {

/// Of the jobs that slurm/pipeline.sh submitted last, the logs of those that gave up.
std::vector<std::string> logs_of_failed_jobs(const store::Run& run);

}  // namespace shape::report
