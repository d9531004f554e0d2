#include "base/pulse.hpp"

#include <mutex>
#include <set>
#include <utility>

namespace shape {
namespace {

std::mutex mutex;
std::set<Watched*> watched;
thread_local Watched* innermost = nullptr;

}  // namespace

Watched::Watched(std::optional<std::string> activity)
    : activity_(std::move(activity)), outer_(std::exchange(innermost, this)) {
  const std::scoped_lock lock(mutex);
  watched.erase(outer_);
  watched.insert(this);
}

Watched::~Watched() {
  innermost = outer_;
  pulse();
  const std::scoped_lock lock(mutex);
  watched.erase(this);
  if (outer_) watched.insert(outer_);
}

std::optional<std::string> Watched::pass_time(double seconds, double limit) {
  const std::scoped_lock lock(mutex);
  for (Watched* one : watched) {
    one->quiet_seconds_ = one->pulsed_.exchange(false) ? 0 : one->quiet_seconds_ + seconds;
    if (one->activity_ && one->quiet_seconds_ >= limit) return one->activity_;
  }
  return std::nullopt;
}

void pulse() {
  if (innermost) innermost->pulsed_ = true;
}

}  // namespace shape
