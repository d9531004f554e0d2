#pragma once

#include <algorithm>

#include "base/progress.hpp"
#include "study/session.hpp"

// What the training of proxies and of targets has in common.
namespace shape::study {

/// How many steps to enqueue before looking at them. A look drains a GPU's queue, so there it comes
/// every second or two: often enough to heed a stop. On a CPU it is free.
class Cadence {
 public:
  explicit Cadence(const device::Device& device) : most_(device.where.is_cpu() ? 1 : 100) {}

  int steps() const { return steps_; }

  /// Call after each look. Ranks that train together must agree on `was_slow`.
  void adjust(bool was_slow) {
    steps_ = std::clamp(was_slow ? steps_ / 2 : 2 * steps_, 1, most_);
    since_look_.restart();
  }
  bool is_slow() const { return since_look_.seconds() > 2; }

 private:
  int most_;
  int steps_ = 1;
  Stopwatch since_look_;
};

/// How many proxies a rank trains at once.
inline int proxy_lanes(const Session& session) {
  if (const int lanes = session.settings().search.lanes; lanes > 0) return lanes;
  return session.placement().device.where.is_cpu() ? session.threads() : 4;
}

}  // namespace shape::study
