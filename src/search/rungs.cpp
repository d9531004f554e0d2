#include "search/rungs.hpp"

#include <cmath>
#include <utility>

namespace shape::search {

double share_of_steps(const SearchSettings& settings, int rungs_left) {
  return 1 / std::pow(settings.reduction, rungs_left);
}

int steps_with(const Settings& settings, int rungs_left) {
  return static_cast<int>(
      std::lround(settings.proxy.training.steps * share_of_steps(settings.search, rungs_left)));
}

int steps_before(const Settings& settings, const Task& task) {
  const bool climbs = task.trial >= 0 && task.seed == settings.seed;
  if (!climbs || task.rungs_left == settings.search.rungs_in_use()) return 0;
  return steps_with(settings, task.rungs_left + 1);
}

std::vector<std::pair<Task, Outcome>> outcomes_of(const SearchSettings& settings,
                                                  const Evaluation& evaluation) {
  std::vector<std::pair<Task, Outcome>> all;
  Task task = evaluation.task;
  task.rungs_left = settings.rungs_in_use();
  for (const double score : evaluation.outcome.partial) {
    all.push_back({task, {.score = score}});
    --task.rungs_left;
  }
  if (evaluation.state == State::done || evaluation.state == State::failed)
    all.emplace_back(evaluation.task, evaluation.outcome);
  double reached = 0;
  for (auto& [each, outcome] : all) {
    const double share = share_of_steps(settings, each.rungs_left - all.back().first.rungs_left);
    outcome.seconds = evaluation.outcome.seconds * (share - std::exchange(reached, share));
  }
  return all;
}

int quota(const SearchSettings& settings, int scored, bool is_closing) {
  return (scored + (is_closing ? settings.reduction - 1 : 0)) / settings.reduction;
}

}  // namespace shape::search
