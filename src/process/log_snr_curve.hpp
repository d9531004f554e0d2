#pragma once

#include <span>
#include <vector>

#include "process/ladder.hpp"

// Schedules given by a few values of log-SNR. Between those, log-SNR is linear in the Laplace
// quantile of time. So Laplace's schedule is one of them, and cosine's, whose tails are alike, is
// close to one.
namespace shape::process {

/// Where control point `k` of `count` lies, from 1 at the first timestep to −1 at the last. They
/// crowd towards the middle, where most timesteps are.
double log_snr_knot(int k, int count);

/// From falling control points.
Ladder log_snr_ladder(std::span<const double> points, int timesteps);

/// The control points that fit any ladder, by least squares.
std::vector<double> fit_log_snr_points(const Ladder& ladder, int count);

}  // namespace shape::process
