#pragma once

#include <array>
#include <string_view>

namespace shape {

/// The ways to score a model. Those after `paper` need only its samples, and real images.
enum class Score {
  combined,
  denoising,
  paper,
  frechet,
  sparsity,
  fid,
  sfid,
  kid,
  precision,
  recall,
  dinov2
};
inline constexpr std::array<std::string_view, 11> kScoreNames = {
    "combined", "denoising", "paper",     "frechet", "sparsity", "fid",
    "sfid",     "kid",       "precision", "recall",  "dinov2"};

inline std::string_view name_of(Score score) { return kScoreNames[static_cast<int>(score)]; }

/// Throws InputError unless `name` is a score of samples.
Score sample_score_named(std::string_view name);

/// The network whose features a score compares, as `shape fetch` names it; or none.
std::string_view network_of(Score score);
/// The one network that needs no weights.
inline constexpr std::string_view kRandomNetwork = "random";
/// What a score's name gains if the weights are not the published ones.
inline constexpr std::string_view kOtherWeights = "_other_weights";
inline bool needs_weights(Score score) {
  return !network_of(score).empty() && network_of(score) != kRandomNetwork;
}

/// The score as something to minimise: precision and recall become one less their value.
double as_cost(Score score, double value);

}  // namespace shape
