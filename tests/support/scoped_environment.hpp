#pragma once

#include <cstdlib>
#include <optional>
#include <string>

namespace shape::testing {

/// Sets an environment variable, or unsets it if `value` is null, and restores it on destruction.
class ScopedEnvironmentVariable {
 public:
  ScopedEnvironmentVariable(const char* name, const char* value) : name_(name) {
    if (const char* previous = std::getenv(name)) previous_ = previous;
    set_value(value);
  }
  ScopedEnvironmentVariable(const ScopedEnvironmentVariable&) = delete;
  ScopedEnvironmentVariable& operator=(const ScopedEnvironmentVariable&) = delete;
  ~ScopedEnvironmentVariable() { set_value(previous_ ? previous_->c_str() : nullptr); }

 private:
  void set_value(const char* value) const { value ? setenv(name_, value, 1) : unsetenv(name_); }

  const char* name_;
  std::optional<std::string> previous_;
};

}  // namespace shape::testing
