#include "search/search.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "search/budget.hpp"
#include "search/propose.hpp"
#include "search/ranking.hpp"

namespace shape::search {
namespace {

/// An asynchronous search chooses its finalists once at most one trial in so many is running.
constexpr int kTrialsForEachUnseen = 8;

bool is_pending(const Evaluation& evaluation) { return evaluation.state == State::pending; }

bool has_pending_trial(const History& history) {
  return std::ranges::any_of(history.trials, is_pending);
}

bool same_work(const Task& one, const Task& other) {
  return one.schedule == other.schedule && one.seed == other.seed;
}

void add_unless_present(std::vector<Evaluation>& group, const Task& task, int round) {
  const bool present = std::ranges::any_of(
      group, [&](const Evaluation& other) { return same_work(other.task, task); });
  if (!present) group.push_back({.task = task, .round = round});
}

void record(Evaluation& evaluation, Outcome outcome) {
  outcome.seconds += evaluation.outcome.seconds;
  outcome.partial = evaluation.outcome.partial;
  evaluation.state = !outcome.failure.empty()         ? State::failed
                     : evaluation.task.rungs_left > 0 ? State::pruned
                                                      : State::done;
  if (evaluation.state == State::pruned) {
    outcome.partial.push_back(outcome.score);
    outcome = {.seconds = outcome.seconds, .partial = outcome.partial};
  }
  evaluation.outcome = std::move(outcome);
}

void reopen_failures(std::vector<Evaluation>& group) {
  for (Evaluation& evaluation : group) {
    if (evaluation.state != State::failed) continue;
    evaluation.state = State::pending;
    evaluation.outcome = {.partial = evaluation.outcome.partial};
  }
}

}  // namespace

Search::Search(SearchSettings settings, uint32_t seed, Space space, History history)
    : settings_(std::move(settings)),
      seed_(seed),
      space_(std::move(space)),
      history_(std::move(history)) {
  if (trials_left() > 0) {
    history_.finalists.clear();
    history_.ending = {};
  }
  for (const std::string& schedule : settings_.baselines) {
    add_unless_present(history_.baselines, {.schedule = schedule, .seed = seed_}, next_round());
  }
  if (history_.finished()) return;

  // A trial's failure tells the search something. These do not, and may have been mended since.
  reopen_failures(history_.baselines);
  reopen_failures(history_.repeats);
  if (!history_.has_a_score()) reopen_failures(history_.trials);
}

std::vector<Evaluation> Search::ask() {
  if (history_.trials.empty() || pending().empty()) {
    if (promote().empty() && trials_left() > 0) add_round();
    // The round may have been refused, which opens the rungs' last places.
    if (trials_left() == 0 && !has_pending_trial(history_) && promote().empty()) {
      choose_finalists();
      add_repeats();
    }
  }
  std::vector<Evaluation> open = pending();
  if (open.empty() && !history_.finished()) {
    const auto failed = std::ranges::find(history_.repeats, State::failed, &Evaluation::state);
    throw Error("every finalist failed on every fresh seed; the first because {}",
                failed->outcome.failure);
  }
  return open;
}

std::vector<Evaluation> Search::ask_more(int lanes) {
  std::vector<Evaluation> added = promote();
  const auto trials = std::ssize(history_.trials);
  const int spare = lanes - static_cast<int>(added.size());
  if (spare > 0 && trials_left() > 0) add_trials_at_once(spare);
  added.insert(added.end(), history_.trials.begin() + trials, history_.trials.end());
  if (std::ssize(added) >= lanes || trials_left() > 0 || !history_.lowest()) return added;
  std::ranges::copy(promote(), std::back_inserter(added));

  // Repeats use the lanes that the last trials leave: the baselines' first, then the finalists'.
  const auto repeats = std::ssize(history_.repeats);
  add_repeats();
  const auto running = std::ranges::count_if(history_.trials, is_pending);
  const bool may_choose = settings_.repeats > 0 && settings_.rungs_in_use() == 0
                              ? running * kTrialsForEachUnseen <= settings_.trials
                              : running == 0;
  if (may_choose && std::ssize(history_.repeats) == repeats) {
    choose_finalists();
    add_repeats();
  }
  added.insert(added.end(), history_.repeats.begin() + repeats, history_.repeats.end());
  return added;
}

const Evaluation& Search::tell(const Task& task, Outcome outcome) {
  if (outcome.failure.empty() && !std::isfinite(outcome.score)) {
    outcome.failure = fmt::format("the score is {}", outcome.score);
  }
  if (!outcome.failure.empty()) outcome.score = NAN;
  for (auto* group : {&history_.trials, &history_.baselines, &history_.repeats}) {
    for (Evaluation& evaluation : *group) {
      if (!is_pending(evaluation) || evaluation.task.trial != task.trial ||
          !same_work(evaluation.task, task)) {
        continue;
      }
      record(evaluation, std::move(outcome));
      if (&evaluation == history_.lowest()) admit_late(task.trial);
      return evaluation;
    }
  }
  throw Error("the search is not waiting for {} with seed {}", task.schedule, task.seed);
}

double Search::planned() const {
  const double begun = training_so_far(settings_, history_) + training_pending(settings_, history_);
  if (!history_.finalists.empty()) return begun;
  const int trials = trials_left() > 0 ? affordable_trials(settings_, history_)
                                       : static_cast<int>(history_.trials.size());
  return std::max(begun, training_of(settings_, trials) + repeats_of_trials(history_));
}

std::vector<Evaluation> Search::pending() const {
  std::vector<Evaluation> open;
  for (const auto* group : {&history_.trials, &history_.baselines, &history_.repeats}) {
    std::ranges::copy_if(*group, std::back_inserter(open), is_pending);
  }
  return open;
}

int Search::trials_left() const {
  if (has_all_trials(settings_, history_)) return 0;
  return settings_.trials - static_cast<int>(history_.trials.size());
}

int Search::allow_trials(int wanted) {
  history_.ending = ending_due(settings_, history_);
  if (trials_left() == 0) return 0;
  return std::min<int>(wanted, affordable_trials(settings_, history_) - history_.trials.size());
}

std::vector<Evaluation> Search::promote() {
  std::vector<Evaluation> promoted;
  if (!history_.finalists.empty()) return promoted;
  const bool is_closing = trials_left() == 0 && !has_pending_trial(history_);
  for (const int number : promotions(settings_, space_, history_, is_closing)) {
    Evaluation& trial = history_.trials[number];
    trial.state = State::pending;
    --trial.task.rungs_left;
    promoted.push_back(trial);
  }
  return promoted;
}

int Search::next_round() const {
  return history_.trials.empty() ? 0 : history_.trials.back().round + 1;
}

void Search::add_round() {
  const int first_left = settings_.initial - static_cast<int>(history_.trials.size());
  const int count = allow_trials(first_left > 0 ? first_left : settings_.batch);
  if (count > 0) add_trials(first_left > 0 ? first_points(count) : next_proposals(count));
}

void Search::add_trials_at_once(int count) {
  const auto asked = std::ssize(history_.trials);
  const auto ended = std::ranges::count_if(history_.trials, [](const Evaluation& trial) {
    return !is_pending(trial) || !trial.outcome.partial.empty();
  });
  // If all fail so far, the trainer may be broken: that must not use up the trials.
  if (ended > 0 && !history_.has_a_score()) return;
  count = allow_trials(count);
  if (count == 0) return;
  // A process fitted to a score or two would do worse than an even spread.
  const bool informed = asked >= settings_.initial && 2 * ended >= settings_.initial;
  add_trials(informed ? next_proposals(count) : first_points(count));
}

std::vector<Theta> Search::first_points(int count) const {
  const int first = static_cast<int>(history_.trials.size());
  const std::vector<Theta> all = opening(space_, history_.starts, first + count, seed_);
  return {all.begin() + first, all.end()};
}

std::vector<Theta> Search::next_proposals(int count) const {
  require_a_score();
  std::vector<Theta> running;
  for (const Evaluation& trial : history_.trials) {
    if (is_pending(trial)) running.push_back(trial.task.theta);
  }
  return propose(space_, observations(settings_, history_), running, count, seed_, next_round());
}

void Search::add_trials(const std::vector<Theta>& candidates) {
  const int round = next_round();
  for (const Theta& theta : candidates) {
    const int number = static_cast<int>(history_.trials.size());
    history_.trials.push_back(
        {{number, space_.spec(theta), theta, seed_, settings_.rungs_in_use()}, round});
  }
}

void Search::choose_finalists() {
  require_a_score();
  if (settings_.repeats == 0) {
    history_.finalists = {history_.lowest()->task.trial};
  } else if (history_.finalists.empty() || std::ssize(history_.fresh_seeds) != settings_.repeats ||
             std::ssize(history_.finalists) != settings_.finalists) {
    // The lowest scores owe something to luck; the posterior weighs them against their neighbours.
    history_.finalists = favourites(settings_, space_, history_);
    history_.finalists.resize(std::min<size_t>(history_.finalists.size(), settings_.finalists));
  }
}

void Search::admit_late(int trial) {
  std::vector<int>& finalists = history_.finalists;
  if (finalists.empty()) return;
  finalists.pop_back();
  finalists.insert(finalists.begin(), trial);
}

void Search::add_repeats() {
  std::vector<Task> contenders;
  contenders.reserve(history_.finalists.size() + history_.baselines.size());
  for (const int trial : history_.finalists) contenders.push_back(history_.trials[trial].task);
  for (const Evaluation& baseline : history_.baselines) {
    if (baseline.state == State::done) contenders.push_back(baseline.task);
  }
  history_.fresh_seeds.clear();
  for (int i = 1; i <= settings_.repeats; ++i) {
    history_.fresh_seeds.push_back(seed_ + i);
    for (Task task : contenders) {
      task.seed = history_.fresh_seeds.back();
      add_unless_present(history_.repeats, task, next_round());
    }
  }
}

void Search::require_a_score() const {
  if (history_.has_a_score()) return;
  throw Error("all {} trials failed; the first because {}", history_.trials.size(),
              history_.trials.front().outcome.failure);
}

int adaptive_rounds(const SearchSettings& settings) {
  return (std::max(settings.trials - settings.initial, 0) + settings.batch - 1) / settings.batch;
}

}  // namespace shape::search
