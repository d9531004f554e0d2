#pragma once

#include <optional>
#include <string>
#include <vector>

#include "stats/summary.hpp"

namespace shape::report {
class Figures;
}

namespace shape::page {

/// People read the text. A spreadsheet gets the number, if there is one, with all its digits.
struct Cell {
  Cell(std::string words) : text(std::move(words)) {}
  Cell(const char* words) : text(words) {}
  Cell(int whole);
  Cell(double value);
  Cell(const stats::Summary& summary);

  std::string text;
  std::optional<stats::Summary> number;
};

/// Rows of one length, the first being the headings.
using Sheet = std::vector<std::vector<Cell>>;

Sheet to_sheet(const report::Figures& figures);

std::string to_html(const Sheet& sheet);
/// Deviations get columns of their own.
std::string to_csv(const Sheet& sheet);
/// A `tabular` that needs no package.
std::string to_latex(const Sheet& sheet);

}  // namespace shape::page
