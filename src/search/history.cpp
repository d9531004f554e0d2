#include "search/history.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/betas.hpp"
#include "stats/summary.hpp"

namespace shape::search {
namespace {

Standing judge(const Evaluation& first, const History& history) {
  Standing standing{.task = first.task};
  std::vector<double> scores;
  if (history.fresh_seeds.empty()) scores.push_back(first.outcome.score);
  for (const Evaluation& repeat : history.repeats) {
    if (repeat.task.schedule != first.task.schedule ||
        std::ranges::count(history.fresh_seeds, repeat.task.seed) == 0) {
      continue;
    }
    if (repeat.state == State::done) scores.push_back(repeat.outcome.score);
    if (repeat.state == State::failed) ++standing.failures;
  }
  const stats::Summary summary = stats::summarise(scores);
  standing.seeds = summary.count;
  standing.mean = summary.mean;
  standing.standard_error = summary.standard_error();
  return standing;
}

}  // namespace

std::string Task::name(uint32_t search_seed) const {
  const std::string what = trial < 0 ? short_name(schedule) : fmt::format("trial {}", trial);
  return seed == search_seed ? what : fmt::format("{} again, with seed {}", what, seed);
}

int History::count(State state) const {
  int total = 0;
  for (const auto* group : {&trials, &baselines, &repeats}) {
    total += static_cast<int>(std::ranges::count(*group, state, &Evaluation::state));
  }
  return total;
}

bool History::finished() const {
  const auto scored = [&](int finalist) { return judge(trials[finalist], *this).seeds > 0; };
  const auto repeated = [&](int finalist) {
    const Standing standing = judge(trials[finalist], *this);
    return standing.seeds + standing.failures > 0;
  };
  return count(State::pending) == 0 && std::ranges::all_of(finalists, repeated) &&
         std::ranges::any_of(finalists, scored);
}

bool History::has_a_score() const {
  return std::ranges::any_of(trials, [](const Evaluation& trial) {
    return trial.state == State::done ||
           (trial.state != State::failed && !trial.outcome.partial.empty());
  });
}

const Evaluation* History::lowest() const {
  const Evaluation* found = nullptr;
  for (const Evaluation& trial : trials) {
    if (trial.state != State::done) continue;
    if (!found || trial.outcome.score < found->outcome.score) found = &trial;
  }
  return found;
}

std::vector<Standing> standings(const History& history) {
  std::vector<Standing> table;
  if (!history.finished()) return table;
  for (const int trial : history.finalists) table.push_back(judge(history.trials[trial], history));
  for (const Evaluation& baseline : history.baselines) {
    if (baseline.state == State::done) table.push_back(judge(baseline, history));
  }
  // A schedule that fails on some seeds is no recommendation, however it does on the others.
  std::ranges::stable_sort(table, {}, [](const Standing& standing) {
    return std::pair(standing.failures, standing.seeds > 0 ? standing.mean : 0);
  });
  return table;
}

std::optional<Standing> best(const History& history) {
  for (const Standing& standing : standings(history)) {
    if (!standing.is_baseline()) return standing;
  }
  return std::nullopt;
}

std::vector<std::string> leaders(const History& history, int count) {
  std::vector<std::string> specs;
  const auto add = [&](const Task& task) {
    if (task.trial >= 0 && std::ssize(specs) < count &&
        std::ranges::count(specs, task.schedule) == 0)
      specs.push_back(task.schedule);
  };
  for (const Standing& standing : standings(history)) add(standing.task);
  for (const Evaluation& trial : spread(history, std::ssize(history.trials))) add(trial.task);
  return specs;
}

std::vector<Evaluation> spread(const History& history, int count) {
  std::vector<Evaluation> scored = history.trials;
  std::erase_if(scored, [](const Evaluation& trial) { return trial.state != State::done; });
  std::ranges::stable_sort(scored, {}, [](const Evaluation& trial) { return trial.outcome.score; });
  if (std::ssize(scored) <= count) return scored;
  std::vector<Evaluation> chosen(count);
  for (int i = 0; i < count; ++i) {
    chosen[i] = scored[std::lround(i * (scored.size() - 1.0) / std::max(count - 1, 1))];
  }
  return chosen;
}

}  // namespace shape::search
