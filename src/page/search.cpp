#include <algorithm>

#include "base/betas.hpp"
#include "page/sections.hpp"
#include "report/trials.hpp"
#include "report/verdict.hpp"
#include "search/rungs.hpp"

namespace shape::page {
namespace {

using search::Evaluation;
using search::State;

/// The lowest score among the first 1, 2, ... trials.
std::vector<double> lowest_so_far(const search::History& history) {
  std::vector<double> lowest;
  lowest.reserve(history.trials.size());
  for (const Evaluation& trial : history.trials)
    lowest.push_back(std::fmin(lowest.empty() ? NAN : lowest.back(), trial.outcome.score));
  return lowest;
}

Chart progress(Document& page, const Study& study) {
  const search::History& history = study.search->history;
  const std::vector<double> lowest = lowest_so_far(history);
  Series trials = {Mark::rings, {}, {}, "trials"};
  Series record = {Mark::line, {}, {}, "lowest so far"};
  Series chosen = {Mark::dots};
  for (const auto& [task, round, state, outcome] : history.trials) {
    if (state != State::done) continue;
    const Point point = {double(task.trial), outcome.score};
    trials.points.push_back(point);
    if (!record.points.empty()) record.points.push_back({point.x, record.points.back().y});
    record.points.push_back({point.x, lowest.at(task.trial)});
    if (task.schedule == study.schedules[0].spec)
      chosen = {Mark::dots, page.pen(task.schedule), {point}, study.schedules[0].name};
  }
  Chart chart = {"Progress of the search", {"trial", Scale::whole}, {}, {trials, record, chosen}};
  for (const auto& [task, round, state, outcome] : history.baselines) {
    const Points level = {{0, outcome.score}, {lowest.size() - 1.0, outcome.score}};
    chart.series.push_back({Mark::line, page.pen(task.schedule), level, short_name(task.schedule)});
  }
  chart.y = scale_for(study.objective(), chart.series, &Point::y);
  return chart;
}

Chart climbs(const Study& study) {
  const search::History& history = study.search->history;
  const Settings& settings = study.search->provenance.settings;
  constexpr size_t kMost = 200;
  Chart chart = {"Scores at the rungs", {"training steps", Scale::logarithmic}};
  Series pruned = {Mark::rings, {}, {}, "pruned"};
  const size_t stride = (history.trials.size() + kMost - 1) / kMost;
  for (size_t i = 0; i < history.trials.size(); i += stride) {
    Points curve;
    for (const auto& [task, outcome] : search::outcomes_of(settings.search, history.trials[i])) {
      if (outcome.failure.empty())
        curve.push_back({double(search::steps_with(settings, task.rungs_left)), outcome.score});
    }
    if (history.trials[i].state == State::pruned) pruned.points.push_back(curve.back());
    if (curve.size() > 1) chart.series.push_back({Mark::hairline, {}, curve, "carried on"});
  }
  chart.series.push_back(pruned);
  chart.y = scale_for(study.objective(), chart.series, &Point::y);
  return chart;
}

Chart tried_schedules(Document& page, const Study& study) {
  Chart chart = {"Schedules that were tried", {"time t, from clean to noise"}, {"log-SNR"}};
  const auto draw = [&](Mark mark, Pen pen, const std::string& spec, const std::string& label) {
    if (const auto ladder = ladder_of(spec, study))
      chart.series.push_back({mark, pen, log_snr_curve(*ladder, 50), label});
  };
  for (const Evaluation& trial : search::spread(study.search->history, 50))
    draw(Mark::hairline, {}, trial.task.schedule, "trials");
  for (const auto& [name, spec] : study.schedules) draw(Mark::line, page.pen(spec), spec, name);
  return chart;
}

/// Quality against κ_sap. A trial is on the front if no other is better in both.
void add_pareto_front(Document& page, const Study& study) {
  const SearchSettings& settings = study.search->provenance.settings.search;
  const auto point_of = [&](const Evaluation& scored) {
    const double kappa = scored.outcome.scores.kappa;
    return Point{kappa, scored.outcome.score / std::pow(kappa, settings.kappa_weight)};
  };
  std::vector<Evaluation> trials = study.search->history.trials;
  std::erase_if(trials, [](const Evaluation& trial) { return trial.state != State::done; });
  std::ranges::sort(trials, {}, [&](const Evaluation& trial) {
    return std::pair(point_of(trial).x, point_of(trial).y);
  });
  const std::string quality = SearchSettings{.objective = settings.objective}.score_name();
  Chart chart = {"Quality against curvature"};
  Series all = {Mark::rings, {}, {}, "trials"};
  Series front = {Mark::line, {}, {}, "Pareto front"};
  Sheet sheet = {{"trial", "kappa", quality}};
  for (const Evaluation& trial : trials) {
    const Point point = all.points.emplace_back(point_of(trial));
    if (study.best && trial.task.trial == study.best->task.trial)
      chart.series.push_back({Mark::dots, page.pen(trial.task.schedule), {point}, "best"});
    if (!front.points.empty() && point.y >= front.points.back().y) continue;
    front.points.push_back(point);
    sheet.push_back({trial.task.trial, point.x, point.y});
  }
  for (const Evaluation& baseline : study.search->history.baselines) {
    const std::string& spec = baseline.task.schedule;
    chart.series.push_back({Mark::dots, page.pen(spec), {point_of(baseline)}, short_name(spec)});
  }
  chart.series.insert(chart.series.begin(), {all, front});
  chart.x = scale_for("kappa", chart.series, &Point::x);
  chart.y = scale_for(quality, chart.series, &Point::y);
  page.chart("pareto", "On the search's own seed; lower is better in both.", chart);
  page.table("pareto", "The Pareto front: trials that no other beats in both.", sheet);
}

void add_finalists(Document& page, const Study& study) {
  const search::History& history = study.search->history;
  Chart chart = {"Finalists and baselines on fresh seeds",
                 {study.objective() + " (lower is better)"}};
  Sheet sheet = {{"schedule", "score", "standard error", "seeds", "failed"}};
  for (const search::Standing& standing : search::standings(history)) {
    const std::string& spec = standing.task.schedule;
    std::vector<double> scores;
    for (const auto& [task, round, state, outcome] : history.repeats) {
      if (task.schedule == spec && state == State::done &&
          std::ranges::count(history.fresh_seeds, task.seed) > 0)
        scores.push_back(outcome.score);
    }
    const std::string label = report::label_of(standing, *study.best);
    const bool has_colour = standing.is_baseline() || spec == study.best->task.schedule;
    add_seeds_row(chart, label, has_colour ? page.pen(spec) : Pen{}, scores);
    sheet.push_back(
        {label, standing.mean, standing.standard_error, standing.seeds, standing.failures});
  }
  page.chart("finalists", "A ring for each seed, and a dot for their mean.", chart);
  page.table("finalists",
             history.fresh_seeds.empty() ? "The proxies' scores as searched."
                                         : "The proxies' scores on fresh seeds.",
             sheet);
}

Sheet budgets(const search::History& history) {
  const std::vector<double> lowest = lowest_so_far(history);
  Sheet sheet = {{"trials", "lowest score"}};
  for (int count = std::ssize(lowest); count > 0 && sheet.size() < 5; count /= 2)
    sheet.insert(sheet.begin() + 1, {count, lowest[count - 1]});
  return sheet;
}

Sheet trials(const store::SearchRecord& record) {
  Sheet sheet;
  for (const auto& cells : report::trial_table(record)) {
    auto& row = sheet.emplace_back();
    for (const auto& cell : cells)
      std::visit([&](const auto& value) { row.emplace_back(value); }, cell);
  }
  return sheet;
}

}  // namespace

void add_search(Document& page, const Study& study) {
  if (!study.search || study.search->history.trials.empty()) return;
  const search::History& history = study.search->history;
  const Settings& settings = study.search->provenance.settings;
  page.section("Search");
  if (const std::string why = report::early_ending(history); study.best && !why.empty())
    page.paragraph(why);
  if (history.lowest()) {
    page.chart("search",
               "On the search's own seed; lower is better. Only fully trained trials are drawn.",
               progress(page, study));
    page.chart("tried", "Up to 50, evenly spaced in rank.", tried_schedules(page, study));
    if (settings.search.kappa_weight > 0) add_pareto_front(page, study);
  }
  if (settings.search.rungs_in_use() > 0 && history.has_a_score()) {
    page.chart("rungs", "Up to 200 trials. A ring is where one was pruned.", climbs(study));
  }
  if (study.best) add_finalists(page, study);
  page.table("budget", "What a shorter search had found.", budgets(history));
  page.table("trials", "Every trial.", trials(*study.search), Document::folded);
}

}  // namespace shape::page
