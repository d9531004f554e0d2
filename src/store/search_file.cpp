#include <algorithm>

#include "search/budget.hpp"
#include "search/rungs.hpp"
#include "store/hdf5.hpp"

namespace shape::store {
namespace {

using search::Evaluation;

void evaluation_columns(const auto& column) {
  column("trial", [](auto& row) -> auto& { return row.task.trial; });
  column("schedule", [](auto& row) -> auto& { return row.task.schedule; });
  column("seed", [](auto& row) -> auto& { return row.task.seed; });
  column("round", [](auto& row) -> auto& { return row.round; });
  column("score", [](auto& row) -> auto& { return row.outcome.score; });
  column("frechet", [](auto& row) -> auto& { return row.outcome.scores.frechet; });
  column("denoising", [](auto& row) -> auto& { return row.outcome.scores.denoising; });
  column("paper", [](auto& row) -> auto& { return row.outcome.scores.paper; });
  column("seconds", [](auto& row) -> auto& { return row.outcome.seconds; });
  column("failure", [](auto& row) -> auto& { return row.outcome.failure; });
}

constexpr auto kSparsity = [](auto& row) -> auto& { return row.outcome.scores.sparsity; };
constexpr auto kKappa = [](auto& row) -> auto& { return row.outcome.scores.kappa; };

HighFive::Group write_table(HighFive::Group& root, const std::string& name,
                            const std::vector<Evaluation>& rows, const Settings& settings) {
  HighFive::Group group = root.createGroup(name);
  const ColumnWriter<Evaluation> column{group, rows};
  evaluation_columns(column);
  column("sparsity", kSparsity);
  if (settings.search.kappa_weight > 0) column("kappa", kKappa);
  column("state",
         [](const Evaluation& row) { return std::string(search::kStateNames[int(row.state)]); });
  column("steps",
         [&](const Evaluation& row) { return search::steps_with(settings, row.task.rungs_left); });
  return group;
}

std::vector<Evaluation> read_table(const HighFive::Group& group) {
  std::vector<Evaluation> rows;
  const ColumnReader<Evaluation> column{group, rows};
  evaluation_columns(column);
  if (group.exist("sparsity")) column("sparsity", kSparsity);
  if (group.exist("kappa")) column("kappa", kKappa);
  const auto states = read_column<std::string>(group, "state");
  for (size_t i = 0; i < rows.size(); ++i) {
    const auto* name = std::ranges::find(search::kStateNames, states.at(i));
    if (name == search::kStateNames.end()) throw HighFive::Exception("unknown state " + states[i]);
    rows[i].state = static_cast<search::State>(name - search::kStateNames.begin());
  }
  return rows;
}

constexpr auto kTheta = [](auto& row) -> auto& { return row.task.theta; };

constexpr auto kRungsLeft = [](auto& row) -> auto& { return row.task.rungs_left; };

void write_rungs(HighFive::Group& group, const std::vector<Evaluation>& trials, int rungs) {
  const ColumnWriter<Evaluation> column{group, trials};
  column("rungs_left", kRungsLeft);
  column("partial_scores", [&](const Evaluation& trial) {
    std::vector<double> scores = trial.outcome.partial;
    scores.resize(rungs, NAN);
    return scores;
  });
}

void read_rungs(const HighFive::Group& group, std::vector<Evaluation>& trials) {
  const ColumnReader<Evaluation> column{group, trials};
  column("rungs_left", kRungsLeft);
  column("partial_scores", [](Evaluation& trial) -> auto& { return trial.outcome.partial; });
  for (Evaluation& trial : trials) {
    std::vector<double>& scores = trial.outcome.partial;
    const auto unreached = std::erase_if(scores, [](double score) { return std::isnan(score); });
    const bool is_pruned = trial.state == search::State::pruned;
    if (trial.task.rungs_left != static_cast<int>(unreached) + (is_pruned ? 1 : 0) ||
        (is_pruned && scores.empty()))
      throw HighFive::Exception("a trial's scores do not match its rung");
  }
}

}  // namespace

std::optional<std::string> SearchRecord::best_schedule(const Settings& now) const {
  const auto winner = search::best(history);
  if (!winner || !search::has_all_trials(now.search, history)) return std::nullopt;
  return winner->task.schedule;
}

void write_search(const std::filesystem::path& file, const SearchRecord& record) {
  const search::History& history = record.history;
  const Settings& settings = record.provenance.settings;
  write_hdf5(file, record.provenance, [&](HighFive::Group& root) {
    HighFive::Group trials = write_table(root, "trials", history.trials, settings);
    ColumnWriter<Evaluation>{trials, history.trials}("theta", kTheta);
    if (const int rungs = settings.search.rungs_in_use(); rungs > 0)
      write_rungs(trials, history.trials, rungs);
    write_table(root, "baselines", history.baselines, settings);
    write_table(root, "repeats", history.repeats, settings);
    if (!history.starts.empty()) root.createDataSet("starts", history.starts);
    put_optional(root, "ended_by_device_hours", history.ending.device_hours);
    put_optional(root, "ended_by_patience", history.ending.patience);
    root.createDataSet("finalists", history.finalists);
    root.createDataSet("fresh_seeds", history.fresh_seeds);
    put_optional(root, "seconds_left", record.seconds_left);
    if (const auto winner = search::best(history)) {
      root.createAttribute("best_trial", winner->task.trial);
      root.createAttribute("best_schedule", winner->task.schedule);
    }
  });
}

SearchRecord read_search(const std::filesystem::path& file) {
  SearchRecord record;
  search::History& history = record.history;
  record.provenance = read_hdf5(file, [&](const HighFive::Group& root) {
    const HighFive::Group trials = root.getGroup("trials");
    history.trials = read_table(trials);
    ColumnReader<Evaluation>{trials, history.trials}("theta", kTheta);
    if (trials.exist("rungs_left")) read_rungs(trials, history.trials);
    if (root.exist("starts")) history.starts = read_column<std::string>(root, "starts");
    history.ending = {get_optional(root, "ended_by_device_hours"),
                      get_optional(root, "ended_by_patience")};
    history.baselines = read_table(root.getGroup("baselines"));
    history.repeats = read_table(root.getGroup("repeats"));
    root.getDataSet("finalists").read(history.finalists);
    root.getDataSet("fresh_seeds").read(history.fresh_seeds);
    record.seconds_left = get_optional(root, "seconds_left");

    const auto trial = [&](size_t number) -> const Evaluation& {
      if (number >= history.trials.size()) throw HighFive::Exception("a trial is missing");
      return history.trials[number];
    };
    for (const int finalist : history.finalists) trial(finalist);
    for (Evaluation& repeat : history.repeats) {
      if (repeat.task.trial >= 0) repeat.task.theta = trial(repeat.task.trial).task.theta;
    }
  });
  return record;
}

}  // namespace shape::store
