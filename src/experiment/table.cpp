#include "experiment/table.hpp"

#include <algorithm>

#include "experiment/columns.hpp"
#include "experiment/rows.hpp"
#include "report/logs.hpp"

namespace shape::experiment {
namespace {

constexpr size_t kTerminalWidth = 100;

std::string state_of(const Row& row) {
  if (!row.is_finished) return "unfinished";
  if (row.diverged == 0) return "finished";
  if (row.models.size() == 1) return "diverged";
  return fmt::format("{} of {} diverged", row.diverged, row.models.size());
}

/// A heading that only some rows have leaves a dash in the others.
void add_column(page::Sheet& sheet, std::span<const Row> rows, const auto& cells_in) {
  const size_t first = sheet[0].size();
  for (size_t i = 0; i < rows.size(); ++i) {
    for (const auto& [heading, cell] : Cells(cells_in(rows[i]))) {
      const size_t at =
          std::ranges::find(sheet[0].begin() + first, sheet[0].end(), heading, &page::Cell::text) -
          sheet[0].begin();
      for (auto& line : sheet) line.resize(std::max(line.size(), at + 1), double(NAN));
      sheet[0][at] = heading;
      sheet[i + 1][at] = cell;
    }
  }
}

}  // namespace

page::Sheet table_of(const Study& study) {
  const std::vector<Row> rows = read_rows(study);
  page::Sheet sheet(rows.size() + 1);
  if (study.variants.size() > 1) {
    add_column(sheet, rows, [](const Row& row) { return Cells{{"variant", row.variant->label}}; });
  }
  add_column(sheet, rows, [](const Row& row) { return Cells{{"method", row.method}}; });
  for (const std::string& column : study.columns) {
    add_column(sheet, rows, [&](const Row& row) { return cells_of(column, row, rows); });
  }
  if (std::ranges::any_of(rows, [](auto& row) { return !row.is_finished || row.diverged > 0; })) {
    add_column(sheet, rows, [](const Row& row) { return Cells{{"state", state_of(row)}}; });
  }
  return sheet;
}

std::string to_text(const Study& study, const page::Sheet& table) {
  report::Table upright(table.size());
  report::Table turned(table[0].size());
  for (size_t row = 0; row < table.size(); ++row) {
    for (size_t column = 0; column < turned.size(); ++column) {
      upright[row].push_back(table[row][column].text);
      turned[column].push_back(table[row][column].text);
    }
  }
  const bool turn =
      report::aligned(upright).find('\n') > kTerminalWidth && upright.size() < turned.size();
  std::string text = fmt::format("{}\n{}", study.title, report::aligned(turn ? turned : upright));
  for (const std::string& log : report::logs_of_failed_jobs(store::Run(study.folder))) {
    text += fmt::format("A job gave up; see {}\n", log);
  }
  return text;
}

}  // namespace shape::experiment
