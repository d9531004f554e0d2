#include "search/budget.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "search/rungs.hpp"

namespace shape::search {
namespace {

double sum_over(const History& history, const auto& figure) {
  double sum = 0;
  for (const auto* group : {&history.trials, &history.baselines, &history.repeats}) {
    for (const Evaluation& evaluation : *group) sum += figure(evaluation);
  }
  return sum;
}

double trained(const SearchSettings& settings, const Evaluation& evaluation) {
  const int rungs_left = evaluation.task.rungs_left;
  if (evaluation.state != State::pending) return share_of_steps(settings, rungs_left);
  return evaluation.outcome.partial.empty() ? 0 : share_of_steps(settings, rungs_left + 1);
}

bool has_lost_patience(const SearchSettings& settings, const History& history) {
  const Evaluation* lowest = history.lowest();
  if (settings.patience == 0 || !lowest) return false;
  // The first points are not aimed at a lower score.
  const int first = std::max(lowest->task.trial + 1, settings.initial);
  return std::ranges::count_if(history.trials | std::views::drop(first),
                               [](const Evaluation& trial) {
                                 return trial.state != State::pending;
                               }) >= settings.patience;
}

/// Tasks of one length, which start together.
struct Wave {
  int tasks;
  double length;
};

/// Of a whole search, in rounds or as if all that follow the first points were one.
std::vector<Wave> waves_of(const SearchSettings& settings, int trials, bool in_rounds) {
  const int rungs = settings.rungs_in_use();
  const auto length = [&](int left) {
    return share_of_steps(settings, left) - (left < rungs ? share_of_steps(settings, left + 1) : 0);
  };
  const int first = std::min(settings.initial, trials);
  const int baselines = static_cast<int>(settings.baselines.size());
  std::vector<Wave> waves;
  for (int left = rungs; left >= 0; --left) waves.push_back({first, length(left)});
  if (rungs == 0) {
    waves.front().tasks += baselines;
  } else {
    waves.push_back({baselines, 1});
  }

  const int later = trials - first;
  int whole = first;
  for (int asked = 0; asked < later;) {
    int before = std::exchange(asked, in_rounds ? std::min(asked + settings.batch, later) : later);
    int after = asked;
    for (int left = rungs; left >= 0; --left) {
      waves.push_back({after - before, length(left)});
      before = quota(settings, before, false);
      after = quota(settings, after, asked == later);
    }
    whole += waves.back().tasks;
  }
  waves.push_back({settings.repeats * (std::min(settings.finalists, whole) + baselines), 1});
  return waves;
}

double seconds_of(const std::vector<Wave>& waves, double training, double scoring, int at_once) {
  double seconds = 0;
  for (const auto& [tasks, length] : waves) {
    seconds += std::ceil(double(tasks) / at_once) * (length * training + scoring);
  }
  return seconds;
}

}  // namespace

Effort effort_of(const SearchSettings& settings, double training, double scoring, int at_once) {
  const auto device_seconds = [&](int trials) {
    return seconds_of(waves_of(settings, trials, false), training, scoring, 1);
  };
  int trials = settings.trials;
  while (settings.device_hours > 0 && trials > settings.initial &&
         device_seconds(trials) > 3600 * settings.device_hours) {
    --trials;
  }
  if (!settings.asynchronous) {
    return {trials, seconds_of(waves_of(settings, trials, true), training, scoring, at_once)};
  }
  const double each = training + scoring;
  return {trials, each * std::ceil(device_seconds(trials) / each / at_once - 1e-9)};
}

double training_of(const SearchSettings& settings, int trials) {
  return seconds_of(waves_of(settings, trials, false), 1, 0, 1);
}

double training_so_far(const SearchSettings& settings, const History& history) {
  return sum_over(history, [&](const Evaluation& one) { return trained(settings, one); });
}

double training_pending(const SearchSettings& settings, const History& history) {
  return sum_over(history, [&](const Evaluation& one) {
    return share_of_steps(settings, one.task.rungs_left) - trained(settings, one);
  });
}

int repeats_of_trials(const History& history) {
  return static_cast<int>(std::ranges::count_if(
      history.repeats, [](const Evaluation& repeat) { return repeat.task.trial >= 0; }));
}

int affordable_trials(const SearchSettings& settings, const History& history) {
  const double training = training_so_far(settings, history);
  if (settings.device_hours == 0 || training == 0) return settings.trials;
  const double hours =
      sum_over(history, [](const Evaluation& one) { return one.outcome.seconds; }) / 3600;
  const int outdated = repeats_of_trials(history);
  int trials = static_cast<int>(history.trials.size());
  while (trials < settings.trials &&
         (training_of(settings, trials + 1) + outdated) * hours / training <=
             settings.device_hours) {
    ++trials;
  }
  return trials;
}

Ending ending_due(const SearchSettings& settings, const History& history) {
  if (has_lost_patience(settings, history)) return {.patience = settings.patience};
  if (affordable_trials(settings, history) > std::ssize(history.trials)) return {};
  return {.device_hours = settings.device_hours};
}

bool has_all_trials(const SearchSettings& settings, const History& history) {
  const auto still_binds = [](std::optional<double> then, double now) {
    return then && now > 0 && now <= *then;
  };
  return std::ssize(history.trials) >= settings.trials ||
         still_binds(history.ending.device_hours, settings.device_hours) ||
         still_binds(history.ending.patience, settings.patience);
}

}  // namespace shape::search
