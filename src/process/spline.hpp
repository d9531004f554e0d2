#pragma once

#include <span>
#include <vector>

namespace shape::process {

/// The values at `time` in [0, 1] of the `count` B-splines with clamped uniform knots and degree
/// min(3, count − 1). They are non-negative and sum to one.
std::vector<double> spline_basis(int count, double time);

/// β at each timestep: the spline with control points `theta`, at i / (timesteps − 1).
std::vector<double> spline_betas(std::span<const double> theta, int timesteps);

}  // namespace shape::process
