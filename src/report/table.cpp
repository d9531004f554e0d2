#include "report/table.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

namespace shape::report {
namespace {

std::string csv_cell(const std::string& cell) {
  if (cell.find_first_of(",\"\r\n") == std::string::npos) return cell;
  std::string quoted = "\"";
  for (const char letter : cell) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

}  // namespace

std::string aligned(const Table& table) {
  std::vector<size_t> widths(table.front().size());
  for (const auto& row : table) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const auto& row : table) {
    for (size_t i = 0; i < row.size(); ++i) text += fmt::format("{:<{}}  ", row[i], widths[i]);
    text.erase(text.find_last_not_of(' ') + 1) += '\n';
  }
  return text;
}

std::string csv(const Table& table) {
  std::string text;
  for (const auto& row : table) {
    for (const std::string& cell : row) text += csv_cell(cell) + ',';
    text.back() = '\n';
  }
  return text;
}

std::string rounded(double value) {
  if (std::abs(value) >= 1e3 && std::abs(value) < 1e7) return fmt::format("{:.0f}", value);
  return std::isnan(value) ? "-" : fmt::format("{:.4g}", value);
}

}  // namespace shape::report
