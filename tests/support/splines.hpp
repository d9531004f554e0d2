#pragma once

#include "search/space.hpp"

namespace shape::testing {

/// The paper's space: splines of β from 1e-5 to 0.05, and nothing else.
inline search::Space splines(int control_points, int timesteps,
                             std::optional<double> max_terminal_log_snr = {}) {
  Settings settings{.search = {.family = Family::spline,
                               .vary_draw = false,
                               .vary_weight = false,
                               .control_points = control_points}};
  settings.timesteps = timesteps;
  return {settings, max_terminal_log_snr};
}

}  // namespace shape::testing
