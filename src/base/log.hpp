#pragma once

#include <string_view>

#include <fmt/format.h>

namespace shape::log {

enum class Level { info, warning, error };

/// Writes a line: information to standard output, the rest to standard error.
void write(Level level, std::string_view message);

/// Drops messages below `level`. Ranks other than 0 only report errors.
void set_threshold(Level level);

/// Shows `line` at the foot of the terminal until the next call or message.
void show_transient(std::string_view line);

template <typename... Args>
void info(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::info, fmt::vformat(format.get(), fmt::make_format_args(args...)));
}

template <typename... Args>
void warn(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::warning, fmt::vformat(format.get(), fmt::make_format_args(args...)));
}

template <typename... Args>
void error(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::error, fmt::vformat(format.get(), fmt::make_format_args(args...)));
}

}  // namespace shape::log
