#include "search/ranking.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "search/rungs.hpp"

namespace shape::search {
namespace {

/// In deviations. It lets a slow starter go on where the surrogate knows little of the finish.
constexpr double kBenefitOfTheDoubt = 2;

int rungs_scored(const Evaluation& trial) {
  if (trial.state == State::failed) return 0;
  return static_cast<int>(trial.outcome.partial.size()) + (trial.state == State::done ? 1 : 0);
}

double score_at(const Evaluation& trial, int rung) {
  const std::vector<double>& partial = trial.outcome.partial;
  return rung < std::ssize(partial) ? partial[rung] : trial.outcome.score;
}

/// From a rung's scores to the first one's.
struct Rescaling {
  double factor = 1;
  double shift = 0;
};

Rescaling rescaling_of(const History& history, int rung) {
  double first = 0;
  double later = 0;
  int count = 0;
  bool all_positive = true;
  for (const Evaluation& trial : history.trials) {
    if (rungs_scored(trial) <= rung) continue;
    first += score_at(trial, 0);
    later += score_at(trial, rung);
    ++count;
    all_positive = all_positive && score_at(trial, 0) > 0 && score_at(trial, rung) > 0;
  }
  if (rung == 0 || count == 0) return {};
  // Distances and losses shrink in proportion; other scores have no such origin.
  return all_positive ? Rescaling{.factor = first / later}
                      : Rescaling{.shift = (first - later) / count};
}

/// For each rung, how many more may go on from it, besides the first points.
std::vector<int> free_places(const SearchSettings& settings, const History& history,
                             bool is_closing) {
  const int rungs = settings.rungs_in_use();
  std::vector<int> places(rungs);
  for (int rung = 0; rung < rungs; ++rung) {
    int scored = 0;
    int passed = 0;
    for (const Evaluation& trial : history.trials | std::views::drop(settings.initial)) {
      if (rungs_scored(trial) <= rung) continue;
      ++scored;
      passed += trial.task.rungs_left < rungs - rung ? 1 : 0;
    }
    places[rung] = std::max(quota(settings, scored, is_closing) - passed, 0);
    // A later rung's last place waits for those that are on their way to it.
    is_closing = is_closing && places[rung] == 0;
  }
  return places;
}

}  // namespace

std::vector<Observation> observations(const SearchSettings& settings, const History& history) {
  const int rungs = settings.rungs_in_use();
  std::vector<Observation> all;
  for (int rung = 0; rung <= rungs; ++rung) {
    const auto [factor, shift] = rescaling_of(history, rung);
    const double shortfall = rung == rungs ? 0 : double(rungs - rung) / rungs;
    for (const Evaluation& trial : history.trials) {
      const Task& task = trial.task;
      if (rungs_scored(trial) > rung) {
        all.push_back({task.theta, factor * score_at(trial, rung) + shift, shortfall, task.trial});
      } else if (trial.state == State::failed && rung == rungs) {
        all.push_back({task.theta, std::nullopt, 0, task.trial});
      }
    }
  }
  return all;
}

std::vector<int> promotions(const SearchSettings& settings, const Space& space,
                            const History& history, bool is_closing) {
  std::vector<int> chosen;
  for (const Evaluation& trial : history.trials | std::views::take(settings.initial)) {
    if (trial.state == State::pruned) chosen.push_back(trial.task.trial);
  }
  std::vector<int> places = free_places(settings, history, is_closing);
  if (std::reduce(places.begin(), places.end()) == 0) return chosen;

  const std::vector<Observation> seen = observations(settings, history);
  for (const size_t i : rank_by_posterior(space, seen, kBenefitOfTheDoubt)) {
    const Evaluation& trial = history.trials[seen[i].trial];
    if (trial.state != State::pruned || std::ranges::count(chosen, trial.task.trial) > 0) continue;
    if (places[places.size() - trial.task.rungs_left]-- > 0) chosen.push_back(trial.task.trial);
  }
  return chosen;
}

std::vector<int> favourites(const SearchSettings& settings, const Space& space,
                            const History& history) {
  const std::vector<Observation> seen = observations(settings, history);
  std::vector<int> trials;
  for (const size_t i : rank_by_posterior(space, seen)) {
    if (seen[i].shortfall == 0) trials.push_back(seen[i].trial);
  }
  return trials;
}

}  // namespace shape::search
