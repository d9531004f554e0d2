#include <algorithm>
#include <sstream>

#include "page/sections.hpp"

namespace shape::page {

void add_cost(Document& page, const Study& study) {
  if (study.results.device_hours.empty()) return;
  page.section("Cost");
  Chart chart = {"Cost of each stage", {"device-hours"}};
  Sheet sheet = {{"stage", "device-hours", "%"}};
  for (const auto& [stage, hours] : study.results.device_hours) {
    const double row = std::ssize(chart.y.rows);
    chart.y.rows.push_back(stage);
    chart.series.push_back({Mark::bar, {}, {{0, row}, {hours, row}}});
    sheet.push_back({stage, hours, 100 * hours / study.device_hours()});
  }
  sheet.push_back({"all", study.device_hours(), 100});
  page.chart("cost", "Time by the clock, times the ranks.", chart);
  page.table("cost", "Every job of the run, also those whose results were superseded.", sheet);
}

std::vector<std::pair<std::string, std::string>> listed_settings(const Settings& settings) {
  std::vector<std::pair<std::string, std::string>> all;
  std::istringstream lines(to_toml(settings));
  for (std::string line; std::getline(lines, line);) {
    const size_t equals = line.find(" = ");
    if (equals != std::string::npos)
      all.emplace_back(line.substr(0, equals), line.substr(equals + 3));
  }
  return all;
}

void add_settings(Document& page, const Study& study) {
  constexpr std::string_view kProxy = "proxy.";
  const auto all = listed_settings(study.settings);
  const std::map<std::string, std::string> by_key(all.begin(), all.end());
  Sheet models = {{"setting", "proxy", "target"}};
  Sheet sheet = {{"setting", "value"}};
  for (const auto& [key, value] : all) {
    sheet.push_back({key, value});
    if (!key.starts_with(kProxy)) continue;
    const std::string name = key.substr(kProxy.size());
    if (by_key.contains("target." + name))
      models.push_back({name, value, by_key.at("target." + name)});
  }
  page.section("Settings");
  page.table("models", "The two networks and their training.", models);
  page.table("settings", "Every setting.", sheet, Document::folded);
}

}  // namespace shape::page
