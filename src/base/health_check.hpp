#pragma once

#include <functional>
#include <optional>
#include <string>

namespace shape {

/// While it exists, the watchdog thread calls `get_error` periodically and ends the job on the
/// first error. It is for asynchronous errors that leave the owning thread blocked.
class HealthCheck {
 public:
  /// Must be thread-safe and must not block.
  using Callback = std::function<std::optional<std::string>()>;

  explicit HealthCheck(Callback get_error);
  HealthCheck(const HealthCheck&) = delete;
  HealthCheck& operator=(const HealthCheck&) = delete;
  /// Waits for a call of `get_error` that is in progress.
  ~HealthCheck();

  /// Runs every registered check and returns the first error.
  static std::optional<std::string> find_error();

 private:
  Callback get_error_;
};

}  // namespace shape
