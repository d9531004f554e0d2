#pragma once

#include <string>

#include <gmock/gmock.h>

#include "base/error.hpp"

namespace shape::testing {

/// Matches a callable that throws an InputError whose message holds every one of `parts`.
template <typename... Parts>
auto is_refused_with(const Parts&... parts) {
  return ::testing::ThrowsMessage<InputError>(::testing::AllOf(::testing::HasSubstr(parts)...));
}

}  // namespace shape::testing
