#include "page/sheet.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "page/text.hpp"
#include "report/figures.hpp"

namespace shape::page {
namespace {

/// For each column, whether it has a number that sums up at least so many values.
std::vector<bool> has_numbers(const Sheet& sheet, int least_count = 0) {
  std::vector<bool> columns(sheet.front().size());
  for (const auto& row : sheet) {
    for (size_t i = 0; i < row.size(); ++i) {
      if (row[i].number && row[i].number->count >= least_count) columns[i] = true;
    }
  }
  return columns;
}

std::string every_digit(double value) { return std::isfinite(value) ? fmt::to_string(value) : ""; }

}  // namespace

Cell::Cell(int whole) : text(std::to_string(whole)), number({1, double(whole)}) {}

Cell::Cell(double value) : Cell(stats::Summary{1, value}) {}

Cell::Cell(const stats::Summary& summary)
    : text(report::with_deviation(summary)), number(summary) {}

Sheet to_sheet(const report::Figures& figures) {
  Sheet sheet = {{"figure"}};
  for (const std::string& column : figures.columns()) sheet[0].emplace_back(column);
  for (const report::Figures::Row& row : figures.rows()) {
    sheet.push_back({row.label});
    for (const std::string& column : figures.columns())
      sheet.back().emplace_back(row.summary(column)).text = row.text(column);
  }
  return sheet;
}

std::string to_html(const Sheet& sheet) {
  const std::vector<bool> is_numeric = has_numbers(sheet);
  std::string html = "<table>";
  for (const auto& row : sheet) {
    html += "<tr>";
    for (size_t i = 0; i < row.size(); ++i) {
      html += fmt::format("<{0}{1}>{2}</{0}>", &row == sheet.data() ? "th" : "td",
                          is_numeric[i] ? R"( class="number")" : "", for_markup(row[i].text));
    }
    html += "</tr>\n";
  }
  return html + "</table>";
}

std::string to_csv(const Sheet& sheet) {
  const std::vector<bool> has_deviations = has_numbers(sheet, 2);
  report::Table table;
  for (const auto& row : sheet) {
    std::vector<std::string>& line = table.emplace_back();
    for (size_t i = 0; i < row.size(); ++i) {
      const stats::Summary number = row[i].number.value_or(stats::Summary{});
      const bool is_text = !row[i].number || std::isinf(number.mean);
      line.push_back(is_text ? for_spreadsheet(row[i].text) : every_digit(number.mean));
      if (!has_deviations[i]) continue;
      line.push_back(table.size() == 1 ? line.back() + " deviation"
                                       : every_digit(number.deviation));
    }
  }
  return report::csv(table);
}

std::string to_latex(const Sheet& sheet) {
  std::string latex = "\\begin{tabular}{";
  for (const bool is_numeric : has_numbers(sheet)) latex += is_numeric ? 'r' : 'l';
  latex += "}\n\\hline\n";
  for (const auto& row : sheet) {
    std::vector<std::string> cells(row.size());
    std::ranges::transform(row, cells.begin(), for_latex, &Cell::text);
    latex += fmt::format("{} \\\\\n", fmt::join(cells, " & "));
    if (&row == sheet.data()) latex += "\\hline\n";
  }
  return latex + "\\hline\n\\end{tabular}\n";
}

}  // namespace shape::page
