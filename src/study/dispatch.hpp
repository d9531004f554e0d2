#pragma once

#include <functional>
#include <optional>

#include "base/progress.hpp"
#include "cluster/farm.hpp"
#include "search/search.hpp"
#include "study/scorer.hpp"

namespace shape::study {

/// Scores what rank 0's search asks for, on all ranks, and keeps search.h5 and the log up to date.
class Dispatcher {
 public:
  Dispatcher(const Session& session, Scorer& scorer);

  /// Runs `lead` on rank 0, while the other ranks work for it.
  void run(const std::function<void()>& lead);

  /// Stores the round, has it scored and tells the search. With search.asynchronous, the round
  /// grows for as long as the search has work for free ranks. Throws Stopped on a stop request.
  void score(search::Search& search, std::vector<search::Evaluation> round);

  void save(const search::Search& search) const;

 private:
  const Session& session_;
  Scorer& scorer_;
  cluster::Farm farm_;
  std::optional<Progress> progress_;
  bool in_round_ = false;
};

}  // namespace shape::study
