#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace shape {

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }
  void restart() { start_ = Clock::now(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

/// "42 s", "3 min 05 s" or "11 h 20 min".
std::string format_duration(double seconds);

/// Shows how far a job is, its rate and the time left: a bar on a terminal, lines in a log.
class Progress {
 public:
  /// `done` of `total` units were finished by an earlier job, and do not count towards the rate.
  Progress(std::string label, std::string unit, double done, double total);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void update(double done, std::string_view note = "");
  void set_total(double total) { total_ = total; }

  /// Empty until there is a rate to go by.
  std::optional<double> seconds_left() const;

 private:
  double rate() const;

  std::string label_;
  std::string unit_;
  double inherited_;
  double done_;
  double total_;
  bool on_terminal_;
  Stopwatch since_start_;
  Stopwatch since_shown_;
};

}  // namespace shape
