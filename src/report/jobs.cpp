#include <set>

#include "report/figures.hpp"
#include "report/report.hpp"

namespace shape::report {

std::string jobs(const store::Run& run, bool as_json) {
  Json json = Json::array();
  Table table = {{"started", "stage", "part", "job", "restarts", "ranks", "device-hours", "hosts"}};
  std::set<std::string> origins;
  for (const store::Cost& cost : run.costs()) {
    const auto& [version, commit, libraries] = cost.software;
    json.push_back({{"started", cost.started},
                    {"stage", cost.stage},
                    {"part", cost.part},
                    {"job", cost.job},
                    {"restarts", cost.restarts},
                    {"ranks", cost.ranks},
                    {"device", cost.device},
                    {"device_hours", cost.device_hours},
                    {"hosts", cost.hosts},
                    {"hardware", cost.hardware},
                    {"version", version},
                    {"commit", commit},
                    {"libraries", libraries}});
    table.push_back({cost.started, cost.stage, cost.part, cost.job, std::to_string(cost.restarts),
                     std::to_string(cost.ranks), rounded(cost.device_hours), cost.hosts});
    if (version.empty()) continue;
    origins.insert(fmt::format("Hardware: {}\n", cost.hardware));
    origins.insert(fmt::format("Software: SHAPE {} {}, {}\n", version, commit, libraries));
  }
  if (as_json) return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
  std::string text = aligned(table) + '\n';
  for (const std::string& origin : origins) text += origin;
  return text;
}

}  // namespace shape::report
