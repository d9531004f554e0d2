#include "images/jobs.hpp"

#include <algorithm>
#include <exception>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

namespace shape::images {

void run_jobs(size_t count, int threads, const std::function<Job(size_t)>& prepare) {
  if (count == 0) return;
  prepare(0)();

  std::mutex mutex;
  size_t next = 1;
  std::map<size_t, std::exception_ptr> failures;
  const auto work = [&] {
    std::unique_lock lock(mutex);
    while (next < count && failures.empty()) {
      const size_t index = next++;
      try {
        const Job job = prepare(index);
        lock.unlock();
        job();
        lock.lock();
      } catch (...) {
        if (!lock) lock.lock();
        failures[index] = std::current_exception();
      }
    }
  };

  std::vector<std::jthread> others;
  for (size_t i = 1; i < std::min<size_t>(std::max(threads, 1), count - 1); ++i)
    others.emplace_back(work);
  work();
  others.clear();
  if (!failures.empty()) std::rethrow_exception(failures.begin()->second);
}

}  // namespace shape::images
