#pragma once

#include "experiment/study.hpp"
#include "report/results.hpp"
#include "stats/dynamics.hpp"

namespace shape::experiment {

/// What a study has measured of one method in one variant, so far.
struct Row {
  const Variant* variant;
  std::string method;
  std::vector<report::Model> models;  ///< one for each seed, without their loss curves
  std::vector<stats::GradientSpread> gradients;
  int diverged = 0;
  bool is_finished = true;
  std::optional<search::Standing> standing;    ///< in the search
  std::optional<stats::Correlation> transfer;  ///< in the row of `best`, or else the first
};

/// Safe while jobs are writing.
std::vector<Row> read_rows(const Study& study);

/// Null if it has not been measured.
const store::Measured* find_score(std::span<const store::Measured> scores, Score score,
                                  std::string_view reference = "train");

}  // namespace shape::experiment
