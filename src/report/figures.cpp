#include "report/figures.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace shape::report {

std::string with_deviation(const stats::Summary& summary) {
  if (summary.count < 2) return rounded(summary.mean);
  const int digits = summary.deviation < 99.5 ? 2 : 4;  // 231.4, and not 2.3e+02
  return fmt::format("{} ± {:.{}g}", rounded(summary.mean), summary.deviation, digits);
}

stats::Summary Figures::Row::summary(const std::string& column) const {
  return cells.contains(column) ? stats::summarise(cells.at(column)) : stats::Summary{};
}

std::string Figures::Row::text(const std::string& column) const {
  const stats::Summary own = summary(column);
  if (own.count == 0) return "-";
  if (std::isinf(own.mean)) return "never";
  const bool lacks_values = std::ranges::any_of(
      cells, [&](const auto& other) { return std::ssize(other.second) > own.count; });
  return with_deviation(own) + (lacks_values ? fmt::format(" (of {})", own.count) : "");
}

void Figures::add(const std::string& key, const std::string& column, double value,
                  std::string label) {
  if (label.empty()) label = key;
  if (std::ranges::count(columns_, column) == 0) columns_.push_back(column);
  auto row = std::ranges::find(rows_, label, &Row::label);
  if (row == rows_.end()) row = rows_.insert(row, {key, label});
  row->cells[column].push_back(value);
}

std::string Figures::text() const {
  if (rows_.empty()) return "";
  Table table = {{""}};
  table[0].insert(table[0].end(), columns_.begin(), columns_.end());
  for (const Row& row : rows_) {
    table.push_back({row.label});
    for (const std::string& column : columns_) table.back().push_back(row.text(column));
  }
  return aligned(table);
}

Json Figures::json() const {
  Json json = Json::object();
  for (const std::string& column : columns_) {
    for (const Row& row : rows_) {
      if (!row.cells.contains(column)) continue;
      const stats::Summary summary = row.summary(column);
      json[column][row.key] = {
          {"mean", summary.mean}, {"deviation", summary.deviation}, {"count", summary.count}};
    }
  }
  return json;
}

}  // namespace shape::report
