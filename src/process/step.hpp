#pragma once

namespace shape::process {

/// One step of the reverse process, from one σ down to another.
struct Step {
  double from;
  double to;

  /// The share of the noise that a deterministic step keeps. An ancestral one keeps its square.
  double kept() const { return to / from; }

  /// DDPM's two choices for the noise that an ancestral step adds: the posterior's, and β.
  double small_variance() const { return to * to * (1 - kept() * kept()); }
  double large_variance() const { return (1 + to * to) * (1 - (1 + to * to) / (1 + from * from)); }
};

}  // namespace shape::process
