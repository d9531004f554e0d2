#include "base/progress.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "base/log.hpp"

namespace shape {
namespace {

// mpirun gives its ranks a terminal even when its own output is a file, but one without a size.
int terminal_columns() {
  winsize size{};
  return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

std::string format_rate(double per_second, std::string_view unit) {
  if (per_second >= 0.1) return fmt::format("{:.1f} {}/s", per_second, unit);
  return fmt::format("{:.1f} {}/h", per_second * 3600, unit);
}

}  // namespace

std::string format_duration(double seconds) {
  const long whole = std::lround(seconds);
  if (whole < 60) return fmt::format("{} s", whole);
  if (whole < 3600) return fmt::format("{} min {:02} s", whole / 60, whole % 60);
  return fmt::format("{} h {:02} min", whole / 3600, whole / 60 % 60);
}

Progress::Progress(std::string label, std::string unit, double done, double total)
    : label_(std::move(label)),
      unit_(std::move(unit)),
      inherited_(done),
      done_(done),
      total_(total),
      on_terminal_(terminal_columns() > 0) {}

Progress::~Progress() { log::show_transient(""); }

double Progress::rate() const { return (done_ - inherited_) / since_start_.seconds(); }

std::optional<double> Progress::seconds_left() const {
  if (done_ <= inherited_) return std::nullopt;
  return std::max(total_ - done_, 0.0) / rate();
}

void Progress::update(double done, std::string_view note) {
  done_ = done;
  // A log gets its lines less often as the job goes on, so that a long one stays readable.
  const double pause = on_terminal_ ? 0.2 : std::clamp(since_start_.seconds() / 4, 10.0, 300.0);
  const auto left = seconds_left();
  if (since_shown_.seconds() < pause || !left) return;
  since_shown_.restart();

  const std::string figures = fmt::format("{:.0f}/{:.0f}, {}, {} left{}{}", std::floor(done_),
                                          total_, format_rate(rate(), unit_),
                                          format_duration(*left), note.empty() ? "" : ", ", note);
  if (!on_terminal_) return log::info("{}: {}", label_, figures);
  constexpr int kBarWidth = 16;
  const std::string filled(std::lround(kBarWidth * std::min(done_ / total_, 1.0)), '#');
  const std::string bar = fmt::format("{} [{:<{}}] {}", label_, filled, kBarWidth, figures);
  log::show_transient(bar.substr(0, terminal_columns() - 1));
}

}  // namespace shape
