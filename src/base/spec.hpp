#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/settings.hpp"

// A SPEC names a whole method: a schedule, and then any additions to the run's settings, each a
// preset of configs/methods or one key: `cosine+min-snr+target.learning_rate=1e-4`.
// A preset may also come first, and then brings its own schedule.
namespace shape {

struct Spec {
  std::string first;
  std::string additions;  ///< empty, or from the first `+` on
};
Spec split_spec(std::string_view spec);

/// Whether it starts with `best`, and so waits for the search.
bool names_best(std::string_view spec);
/// With a known schedule in place of its own, for checks that come before the search.
std::string with_stand_in(std::string_view spec);

/// The schedule alone, never a preset.
std::string schedule_of(std::string_view spec);

/// Whether it is more than a schedule.
bool changes_settings(std::string_view spec);

/// The settings that a model of `spec` has in a run with `settings`. Throws InputError.
Settings with_method(Settings settings, std::string_view spec);

std::vector<std::string> preset_names();

}  // namespace shape
