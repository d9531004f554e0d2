#pragma once

#include <memory>
#include <span>

#include "search/history.hpp"
#include "study/share.hpp"

namespace shape {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Scores, frechet, denoising, paper, kappa, sparsity)
namespace search {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Task, trial, schedule, theta, seed, rungs_left)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Outcome, score, scores, seconds, failure)
}  // namespace search
}  // namespace shape

namespace shape::study {

/// What gives a schedule its score on one rank: SHAPE's proxy, or the user's own trainer.
class Scorer {
 public:
  virtual ~Scorer() = default;

  /// How many tasks it takes at once.
  virtual int lanes() const = 0;

  /// An array of outcomes, with null for each task that a stop request cut short. One that fails
  /// has the reason in its outcome.
  virtual Json score(std::span<const search::Task> wave) = 0;

  /// How far the present wave is, from 0 to 1, where that is known. Any thread may ask.
  virtual double fraction_done() const { return 0; }
};

std::unique_ptr<Scorer> make_proxy_scorer(Session& session);
std::unique_ptr<Scorer> make_command_scorer(const Session& session);

}  // namespace shape::study
