#pragma once

#include <span>
#include <string>
#include <string_view>

#include "process/ladder.hpp"

namespace shape::process {

struct Schedule {
  /// What it means for sampling.
  enum class Kind {
    timesteps,  ///< a sampler takes some of its rungs
    curve,      ///< it is cut afresh into as many rungs as a sampler has steps
    density,    ///< its rungs are quantiles for training, and may stop short of noise
  };

  Ladder ladder;
  Kind kind = Kind::timesteps;
};

/// The schedule in a user's SPEC: a name, `spline:θ1,θ2,...`, `log-snr:λ1,λ2,...`, or a list or
/// file of betas. A file has its own length; resolved settings never name one. `spectrum` is
/// data.spectrum. Throws InputError for any other, and for numbers that are out of order or range.
Schedule make_schedule(std::string_view spec, int timesteps, std::string_view spectrum = "");

inline Ladder make_ladder(std::string_view spec, int timesteps, std::string_view spectrum = "") {
  return make_schedule(spec, timesteps, spectrum).ladder;
}

/// What a density is sampled on, unless diffusion.ladder names another.
inline constexpr std::string_view kLadderOfDensities = "cosine";

/// The one schedule that depends on the data.
inline constexpr std::string_view kConstantRate = "constant-rate";

/// The SPEC that gives back exactly these control points.
std::string spline_spec(std::span<const double> theta);
std::string log_snr_spec(std::span<const double> points);

}  // namespace shape::process
