#pragma once

#include <string>
#include <variant>
#include <vector>

#include "store/records.hpp"

namespace shape::report {

using TrialCell = std::variant<int, double, std::string>;

/// The headings, and then a row for each trial.
std::vector<std::vector<TrialCell>> trial_table(const store::SearchRecord& record);

}  // namespace shape::report
