#pragma once

#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

#include <fmt/format.h>

namespace shape {

/// Something went wrong while computing or storing. The programs exit with 1.
class Error : public std::runtime_error {
 public:
  template <typename... Args>
  explicit Error(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::vformat(format.get(), fmt::make_format_args(args...))) {}
};

/// The user's input is at fault; the message names the key or file and the cause. Exit status 2.
class InputError : public Error {
 public:
  using Error::Error;
};

/// The work stopped on request, at a point from which it can resume.
class Stopped : public Error {
 public:
  using Error::Error;
};

inline constexpr int kStoppedStatus = 75;

/// The choice that `typed` most likely meant.
std::string nearest(std::string_view typed, std::span<const std::string> choices);

/// The exit status that the exception being handled stands for.
int current_exit_status();

/// Logs that exception and returns its status.
int report_current_exception(std::string_view prefix = "");

}  // namespace shape
