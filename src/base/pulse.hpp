#pragma once

#include <atomic>
#include <optional>
#include <string>

// How a watchdog tells slow work from work that hangs.
namespace shape {

/// While it lives, its thread must call pulse() now and then. Only a thread's innermost one counts.
class Watched {
 public:
  /// `activity` completes "it hangs while ...". Without one, the thread may take any time.
  explicit Watched(std::optional<std::string> activity);
  Watched(const Watched&) = delete;
  Watched& operator=(const Watched&) = delete;
  ~Watched();

  /// Lets `seconds` pass. Returns the activity of a thread that has gone `limit` without a pulse.
  static std::optional<std::string> pass_time(double seconds, double limit);

 private:
  friend void pulse();

  std::optional<std::string> activity_;
  Watched* outer_;
  std::atomic<bool> pulsed_ = true;
  double quiet_seconds_ = 0;
};

/// The calling thread has got on with its work, or is waiting for work that is watched elsewhere.
void pulse();

}  // namespace shape
