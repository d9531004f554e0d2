#include "stats/dynamics.hpp"

#include <algorithm>
#include <vector>

#include "stats/summary.hpp"

namespace shape::stats {

GradientSpread gradient_spread(std::span<const StepRecord> curve) {
  std::vector<double> norms;
  for (const StepRecord& step : curve.subspan(curve.size() / 10)) {
    if (std::isfinite(step.gradient_norm)) norms.push_back(step.gradient_norm);
  }
  const Summary summary = summarise(norms);
  GradientSpread spread{summary.mean, summary.deviation};

  const size_t windows = std::max<size_t>(norms.size() / 100, norms.empty() ? 0 : 1);
  for (size_t i = 0; i < windows; ++i) {
    const std::span window(norms.begin() + i * norms.size() / windows,
                           norms.begin() + (i + 1) * norms.size() / windows);
    std::ranges::nth_element(window, window.begin() + window.size() / 2);
    const double median = window[window.size() / 2];
    for (const double norm : window) {
      spread.peak = std::fmax(spread.peak, norm / median);
      spread.spikes += norm > GradientSpread::kSpike * median;
    }
  }
  return spread;
}

std::optional<double> steps_to_reach(std::span<const Validation> curve, double goal) {
  const auto after =
      std::ranges::find_if(curve, [&](const Validation& point) { return point.denoising <= goal; });
  if (after == curve.end()) return std::nullopt;
  if (after == curve.begin()) return after->step;
  const Validation& before = after[-1];
  return std::lerp(double(before.step), double(after->step),
                   (before.denoising - goal) / (before.denoising - after->denoising));
}

}  // namespace shape::stats
