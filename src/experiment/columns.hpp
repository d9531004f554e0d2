#pragma once

#include <span>
#include <string>
#include <vector>

#include "page/sheet.hpp"
#include "plan/prerequisites.hpp"

// What a study's table can show, and what each column needs to have been run.
namespace shape::experiment {

struct Row;

/// Throws InputError for an unknown column, or none. `source` is for that message.
void check_columns(std::span<const std::string> columns, std::string_view source);

/// The least that fills these columns. Throws InputError if the settings cannot.
plan::Stages stages_for(std::span<const std::string> columns, const Settings& settings);

/// One entry of `columns` may give several cells, each under its own heading.
using Cells = std::vector<std::pair<std::string, page::Cell>>;
Cells cells_of(const std::string& column, const Row& row, std::span<const Row> all);

}  // namespace shape::experiment
