#pragma once

#include <cstddef>
#include <functional>

namespace shape::images {

using Job = std::function<void()>;

/// Calls `prepare` for 0 to `count` - 1, one at a time and in order, and runs the jobs that it
/// returns on `threads` threads. The first job ends before any other starts. Of several failures
/// the earliest in that order is thrown, so that errors do not depend on timing.
void run_jobs(size_t count, int threads, const std::function<Job(size_t)>& prepare);

}  // namespace shape::images
