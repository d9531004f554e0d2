#include "experiment/rows.hpp"

#include <algorithm>

#include "base/betas.hpp"
#include "experiment/models.hpp"

namespace shape::experiment {
namespace {

bool is_measured(const report::Model& model, const Variant& variant) {
  const auto is_scored = [&](Score score) { return find_score(model.scores, score) != nullptr; };
  const plan::Stages stages = variant.stages;
  return model.is_trained && (!stages.hessian || !model.curvatures.empty()) &&
         (!stages.evaluate || std::ranges::all_of(variant.settings.evaluate.wanted(), is_scored));
}

void add_model(Row& row, report::Model model) {
  const Variant& variant = *row.variant;
  if (has_diverged(model.subject, {variant.settings})) {
    ++row.diverged;
    model.curvatures.clear();
  } else if (variant.stages.target && !is_measured(model, variant)) {
    row.is_finished = false;
  }
  if (model.is_trained) row.gradients.push_back(stats::gradient_spread(model.metrics.curve));
  model.metrics.curve = std::vector<StepRecord>();
  row.models.push_back(std::move(model));
}

std::optional<search::Standing> standing_of(const Row& row, const search::History& history) {
  if (row.method == "best") return search::best(history);
  for (const search::Standing& standing : search::standings(history)) {
    if (standing.is_baseline() && short_name(standing.task.schedule) == row.method) return standing;
  }
  return std::nullopt;
}

/// As the transfer stage finds it, which also needs the candidates' Hessians.
std::optional<stats::Correlation> correlate(const Variant& variant,
                                            const search::History& history) {
  const Settings& settings = variant.settings;
  const Score score = settings.evaluate.wanted().front();
  std::vector<double> proxies;
  std::vector<double> targets;
  for (const search::Evaluation& trial : search::spread(history, settings.transfer.candidates)) {
    const store::Subject subject = variant.run.candidate(trial.task, settings);
    proxies.push_back(trial.outcome.score);
    targets.push_back(INFINITY);
    if (has_diverged(subject, {settings})) continue;
    const auto file = subject.samples(settings).evaluation_file();
    if (!subject.is_trained() || !exists(file)) return std::nullopt;
    const store::Evaluation evaluation = store::read_evaluation(file);
    const store::Measured* measured = find_score(evaluation.scores, score);
    if (!measured) return std::nullopt;
    targets.back() = as_cost(score, measured->value);
  }
  return stats::spearman(proxies, targets);
}

std::vector<Row> rows_of(const Variant& variant) {
  std::vector<Row> rows;
  for (report::Model& model : report::collect(variant.run, variant.settings).models) {
    if (rows.empty() || rows.back().method != model.name())
      rows.push_back({&variant, model.name()});
    add_model(rows.back(), std::move(model));
  }
  if (!variant.stages.search) return rows;

  const auto record = variant.run.search();
  const bool is_searched = record && record->best_schedule(variant.settings);
  for (Row& row : rows) {
    if (is_searched) row.standing = standing_of(row, record->history);
    if (!variant.stages.target) row.is_finished = is_searched;
  }
  if (!variant.stages.transfer) return rows;
  const auto best = std::ranges::find(rows, "best", &Row::method);
  Row& row = best == rows.end() ? rows.front() : *best;
  if (is_searched) row.transfer = correlate(variant, record->history);
  row.is_finished &= row.transfer.has_value();
  return rows;
}

}  // namespace

const store::Measured* find_score(std::span<const store::Measured> scores, Score score,
                                  std::string_view reference) {
  const auto found =
      std::ranges::find_if(scores, [&](const auto& one) { return one.is(score, reference); });
  return found == scores.end() ? nullptr : &*found;
}

std::vector<Row> read_rows(const Study& study) {
  std::vector<Row> rows;
  for (const Variant& variant : study.variants) {
    std::ranges::move(store::despite_writers([&] { return rows_of(variant); }),
                      std::back_inserter(rows));
  }
  return rows;
}

}  // namespace shape::experiment
