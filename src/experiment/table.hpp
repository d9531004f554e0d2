#pragma once

#include "experiment/study.hpp"
#include "page/sheet.hpp"

namespace shape::experiment {

/// A row for each method of each variant, with what has been measured so far.
page::Sheet table_of(const Study& study);

/// For a terminal, with the study's title and any jobs that gave up.
std::string to_text(const Study& study, const page::Sheet& table);

}  // namespace shape::experiment
