#pragma once

#include <vector>

#include "base/settings.hpp"
#include "search/history.hpp"
#include "search/space.hpp"

namespace shape::search {

/// The search as ask and tell: first points and baselines, then rounds of q-LogEI, each followed by
/// the promotions that it earns, then finalists and baselines on fresh seeds. What it asks depends
/// on the settings, the seed and the history alone, so without ask_more it is the same on any
/// number of ranks and after any interruption.
class Search {
 public:
  Search(SearchSettings settings, uint32_t seed, Space space, History history);

  /// What to score next; nothing once the search is finished.
  /// Throws Error if every trial has failed, or every repeat of the finalists.
  std::vector<Evaluation> ask();

  /// For search.asynchronous: new work for `lanes` free lanes, while that asked for earlier may
  /// still be running. It gives less if the rest must wait for scores, and may give more repeats.
  std::vector<Evaluation> ask_more(int lanes);

  /// `task` is one that was asked for, and has no outcome yet.
  const Evaluation& tell(const Task& task, Outcome outcome);

  const History& history() const { return history_; }

  /// About how much training there will be in the end, in whole proxies.
  double planned() const;

 private:
  std::vector<Evaluation> pending() const;
  int trials_left() const;
  /// How many of `wanted` trials may start. If none ever may, it notes why.
  int allow_trials(int wanted);
  /// Makes pending the pruned trials that have earned it, and returns them.
  std::vector<Evaluation> promote();
  void add_round();
  void add_trials_at_once(int count);
  std::vector<Theta> first_points(int count) const;
  std::vector<Theta> next_proposals(int count) const;
  void add_trials(const std::vector<Theta>& candidates);
  void choose_finalists();
  /// A trial that ended after the finalists were chosen takes the last one's place.
  void admit_late(int trial);
  void add_repeats();
  void require_a_score() const;
  int next_round() const;

  SearchSettings settings_;
  uint32_t seed_;
  Space space_;
  History history_;
};

/// How many rounds learn from earlier scores. With few, the search is close to a random one.
int adaptive_rounds(const SearchSettings& settings);

}  // namespace shape::search
