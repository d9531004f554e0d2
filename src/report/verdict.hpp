#pragma once

#include "store/measurements.hpp"

// The judgements and the wording that the terminal and the page share.
namespace shape::report {

/// How far one mean over seeds is ahead of another.
struct Lead {
  double by = NAN;
  double standard_error = NAN;

  static Lead of(const search::Standing& own, const search::Standing& rival);

  bool is_on_one_seed() const { return std::isnan(standard_error); }
  /// Two standard errors is a rough bar with so few seeds, and the wording claims no more.
  bool is_clear() const { return std::abs(by) > 2 * standard_error; }

  /// "better than linear by 2"
  std::string over(std::string_view rival) const;
  /// How sure that is, as a clause with its comma.
  std::string_view caveat() const;
};

std::string label_of(const search::Standing& standing, const search::Standing& best);

/// A sentence for each.
std::vector<std::string> failed_baselines(const search::History& history);

/// How many of `trials` are done, pruned and failed, with `last` before the last count.
std::string trial_counts(const search::History& history, int trials, std::string_view last);

/// A sentence on why the search ended short of search.trials; empty if it did not.
std::string early_ending(const search::History& history);

std::string target_score_name(const store::Transfer& transfer);

/// A sentence for each, the proxies' first.
std::vector<std::string> correlations_in_words(const store::Transfer& transfer);

}  // namespace shape::report
