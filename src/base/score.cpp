#include "base/score.hpp"

#include <vector>

#include <fmt/ranges.h>

#include "base/error.hpp"

namespace shape {

Score sample_score_named(std::string_view name) {
  std::vector<std::string_view> choices;
  for (size_t i = 0; i < kScoreNames.size(); ++i) {
    const auto score = static_cast<Score>(i);
    if (network_of(score).empty()) continue;
    if (name == name_of(score)) return score;
    choices.push_back(name_of(score));
  }
  throw InputError("evaluate.scores has '{}', but takes {}", name, fmt::join(choices, ", "));
}

std::string_view network_of(Score score) {
  switch (score) {
    case Score::combined:
    case Score::denoising:
    case Score::paper:
      return "";
    case Score::frechet:
    case Score::sparsity:
      return kRandomNetwork;
    case Score::dinov2:
      return "dinov2";
    default:
      return "inception";
  }
}

double as_cost(Score score, double value) {
  return score == Score::precision || score == Score::recall ? 1 - value : value;
}

}  // namespace shape
