#pragma once

#include <map>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include "report/table.hpp"
#include "stats/summary.hpp"

namespace shape::report {

using Json = nlohmann::ordered_json;

/// The mean, and the deviation if there is one.
std::string with_deviation(const stats::Summary& summary);

/// A table with a row for each figure and a column for each model, whose cells sum up several
/// values. Both keep the order in which they first came.
class Figures {
 public:
  struct Row {
    std::string key;
    std::string label;
    std::map<std::string, std::vector<double>> cells;

    stats::Summary summary(const std::string& column) const;
    std::string text(const std::string& column) const;
  };

  /// People see the `label`, if there is one. Values with other labels never share a cell.
  void add(const std::string& key, const std::string& column, double value, std::string label = "");

  bool empty() const { return rows_.empty(); }
  const std::vector<Row>& rows() const { return rows_; }
  const std::vector<std::string>& columns() const { return columns_; }
  /// Empty if there are no figures.
  std::string text() const;
  /// By column, then by key: `mean`, `deviation` and `count`.
  Json json() const;

 private:
  std::vector<Row> rows_;
  std::vector<std::string> columns_;
};

}  // namespace shape::report
