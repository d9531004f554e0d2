#include "report/trials.hpp"

#include <functional>

#include "report/report.hpp"
#include "report/table.hpp"
#include "search/rungs.hpp"
#include "search/space.hpp"

namespace shape::report {

std::vector<std::vector<TrialCell>> trial_table(const store::SearchRecord& record) {
  using Trial = search::Evaluation;
  const std::vector<Trial>& trials = record.history.trials;
  std::vector<std::vector<TrialCell>> table(trials.size() + 1);
  const auto column = [&](const std::string& heading,
                          const std::function<TrialCell(const Trial&)>& cell) {
    table[0].emplace_back(heading);
    for (size_t i = 0; i < trials.size(); ++i) table[i + 1].push_back(cell(trials[i]));
  };

  const Settings& settings = record.provenance.settings;
  column("trial", [](auto& trial) { return trial.task.trial; });
  column("round", [](auto& trial) { return trial.round; });
  column("state", [](auto& trial) { return std::string(search::kStateNames[int(trial.state)]); });
  column("score", [](auto& trial) { return trial.outcome.score; });
  for (int k = 0; const std::string& name : search::theta_names(settings)) {
    column(name, [k = k++](auto& trial) { return trial.task.theta.at(k); });
  }
  column("frechet", [](auto& trial) { return trial.outcome.scores.frechet; });
  column("denoising", [](auto& trial) { return trial.outcome.scores.denoising; });
  column("paper", [](auto& trial) { return trial.outcome.scores.paper; });
  column("seconds", [](auto& trial) { return trial.outcome.seconds; });
  if (settings.search.objective == Score::combined)
    column("sparsity", [](auto& trial) { return trial.outcome.scores.sparsity; });
  if (settings.search.kappa_weight > 0)
    column("kappa", [](auto& trial) { return trial.outcome.scores.kappa; });
  const int rungs = settings.search.rungs_in_use();
  if (rungs > 0)
    column("steps",
           [&](auto& trial) { return search::steps_with(settings, trial.task.rungs_left); });
  for (int rung = 0; rung < rungs; ++rung) {
    column(fmt::format("score_at_{}", search::steps_with(settings, rungs - rung)),
           [&](auto& trial) {
             return rung < std::ssize(trial.outcome.partial) ? trial.outcome.partial[rung] : NAN;
           });
  }
  // A failure always opens with SHAPE's own words, so no spreadsheet takes it for a formula.
  column("failure", [](auto& trial) { return trial.outcome.failure; });
  return table;
}

std::string trials(const store::Run& run, bool as_csv) {
  const auto record = run.search();
  if (!record) throw InputError("{} has no search yet", run.path().string());
  const auto text = [&]<class T>(const T& value) {
    if constexpr (std::is_same_v<T, double>) {
      if (!as_csv) return rounded(value);
      if (std::isnan(value)) return std::string();
    }
    return fmt::to_string(value);
  };
  Table table;
  for (const auto& cells : trial_table(*record)) {
    auto& row = table.emplace_back();
    for (const TrialCell& cell : cells) row.push_back(std::visit(text, cell));
  }
  return as_csv ? csv(table) : aligned(table);
}

}  // namespace shape::report
