#include "base/log.hpp"

#include <cstdio>
#include <ctime>
#include <mutex>

#include <fmt/chrono.h>

namespace shape::log {
namespace {

// mpirun passes on whole lines only, so this too ends in a newline: up, erase, up, down.
constexpr std::string_view kEraseLastLine = "\033[A\033[K\033[A\n";

std::mutex mutex;
Level threshold = Level::info;
bool transient_shown = false;

// A log on a full disk or a closed pipe must not stop the work, so write errors are ignored.
void put(std::FILE* stream, std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stream);
  std::fflush(stream);
}

void erase_transient() {
  if (transient_shown) put(stdout, kEraseLastLine);
  transient_shown = false;
}

}  // namespace

void write(Level level, std::string_view message) {
  const std::scoped_lock lock(mutex);
  if (level < threshold) return;
  if (level == Level::info) {
    erase_transient();
    const std::time_t now = std::time(nullptr);
    std::tm local{};
    put(stdout, fmt::format("{:%T} {}\n", *localtime_r(&now, &local), message));
  } else {
    transient_shown = false;  // the streams may arrive out of order, and erasing could hit this
    put(stderr, fmt::format("{}: {}\n", level == Level::error ? "error" : "warning", message));
  }
}

void set_threshold(Level level) {
  const std::scoped_lock lock(mutex);
  threshold = level;
}

void show_transient(std::string_view line) {
  const std::scoped_lock lock(mutex);
  if (threshold > Level::info) return;
  if (line.empty()) return erase_transient();
  put(stdout, fmt::format("{}{}\033[K\n", transient_shown ? "\033[A" : "", line));
  transient_shown = true;
}

}  // namespace shape::log
