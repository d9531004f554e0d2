#include <algorithm>
#include <set>

#include <fmt/ranges.h>

#include "base/progress.hpp"
#include "report/figures.hpp"
#include "report/logs.hpp"
#include "report/report.hpp"
#include "report/verdict.hpp"
#include "store/lease.hpp"

namespace shape::report {
namespace {

using search::State;

Json or_null(const auto& optional) { return optional ? Json(*optional) : Json(); }

Json describe(const search::Task& task, double score) {
  const bool is_trial = task.trial >= 0;
  return {{"trial", is_trial ? Json(task.trial) : Json()},
          {"schedule", task.schedule},
          {"theta", is_trial ? Json(task.theta) : Json()},
          {"score", score}};
}

Json search_status(const store::SearchRecord& record, const Settings& settings, bool finished) {
  const search::History& history = record.history;
  Json json = {{"state", finished ? "finished" : "unfinished"}, {"trials", settings.search.trials}};
  for (const State state : {State::done, State::failed, State::pending, State::pruned}) {
    json[search::kStateNames[int(state)]] =
        std::ranges::count(history.trials, state, &search::Evaluation::state);
  }
  const search::Ending& ending = history.ending;
  json["ended_by"] = !finished ? Json()
                               : Json(ending.patience       ? "patience"
                                      : ending.device_hours ? "device_hours"
                                                            : "trials");
  json["seconds_left"] = finished ? Json() : or_null(record.seconds_left);
  json["best"] = nullptr;
  json["standings"] = Json::array();
  if (finished) {
    const auto best = search::best(history);
    json["best"] = describe(best->task, best->mean);
    for (const search::Standing& standing : search::standings(history)) {
      Json& row = json["standings"].emplace_back(describe(standing.task, standing.mean));
      row["standard_error"] = standing.standard_error;
      row["seeds"] = standing.seeds;
      row["failures"] = standing.failures;
    }
  } else if (const search::Evaluation* lowest = history.lowest()) {
    json["best"] = describe(lowest->task, lowest->outcome.score);
  }
  return json;
}

/// The mean loss of the last hundred steps that were not skipped.
double recent_loss(const std::vector<StepRecord>& curve) {
  double total = 0;
  int count = 0;
  for (auto step = curve.rbegin(); step != curve.rend() && count < 100; ++step) {
    if (!std::isfinite(step->gradient_norm)) continue;
    total += step->loss;
    ++count;
  }
  return count > 0 ? total / count : NAN;
}

/// How far the later stages are with a finished model.
Json measured(const store::Subject& subject, const Settings& settings) {
  const store::SampleFolder folder = subject.samples(settings);
  int64_t samples = 0;
  try {
    for (const auto& [first, file] : folder.parts()) samples += store::count_samples(file);
  } catch (const store::Damaged&) {  // NOLINT(bugprone-empty-catch)
    // The job has just joined its parts, or will draw this one again.
  }
  if (exists(folder.samples_file())) samples = settings.sample.count;

  std::set<std::string> scores;
  if (exists(folder.evaluation_file())) {
    for (const auto& row : store::read_evaluation(folder.evaluation_file()).scores)
      scores.insert(row.name);
  }
  size_t spectra = 0;
  const std::vector<int> steps = subject.hessian_steps();
  for (const int step : steps) {
    const auto file = subject.folder().hessian_file(step, settings.hessian);
    if (!exists(file)) continue;
    const store::Curvature curvature = store::read_curvature(file);
    spectra += curvature.own.size() + curvature.common.size();
  }
  return {{"samples", {samples, settings.sample.count}},
          {"scores", scores},
          {"spectra", {spectra, 2 * settings.hessian.batches * steps.size()}}};
}

Json target_status(store::Subject subject, const Settings& settings,
                   const std::optional<std::string>& best) {
  const store::TargetFolder folder = subject.folder();
  const int steps = subject.steps;
  const bool started = exists(folder.metrics_file());
  const store::Metrics metrics =
      started ? store::read_metrics(folder.metrics_file()) : store::Metrics{};
  subject.schedule = metrics.header.schedule;
  const bool outdated = folder.name().find("-superseded-") != std::string::npos ||
                        (started && names_best(folder.name()) &&
                         !(best && (metrics.header.schedule + '+').starts_with(*best + '+')));
  const bool finished = metrics.header.step >= steps && exists(folder.model_file());
  const bool scored = metrics.header.step >= steps || outdated;
  return {{"name", folder.name()},
          {"state", !started   ? "not started"
                    : outdated ? "superseded"
                    : finished ? "finished"
                               : "unfinished"},
          {"seed", started ? metrics.header.seed : subject.seed},
          {"schedule", started ? Json(metrics.header.schedule) : Json()},
          {"step", metrics.header.step},
          {"steps", outdated ? metrics.header.step : std::max(steps, metrics.header.step)},
          {"skipped_steps", std::ranges::count_if(metrics.curve,
                                                  [](const StepRecord& step) {
                                                    return !std::isfinite(step.gradient_norm);
                                                  })},
          {"loss", recent_loss(metrics.curve)},
          {"validation_loss", scored ? or_null(metrics.validation_loss) : Json()},
          {"denoising_error", scored ? or_null(metrics.denoising_error) : Json()},
          {"seconds_left", finished || outdated ? Json() : or_null(metrics.seconds_left)},
          {"measured", finished && !outdated ? measured(subject, settings) : Json()},
          {"folder", folder.path().string()}};
}

/// Those that the settings ask for, then any others that the run holds.
std::vector<store::Subject> all_targets(const store::Run& run, const Settings& settings) {
  std::vector<store::Subject> subjects = run.wanted_targets(settings);
  for (const store::TargetFolder& folder : run.targets()) {
    if (std::ranges::count(subjects, folder.path(), &store::Subject::path) > 0) continue;
    const bool is_imported = folder.name().starts_with("imported-");
    subjects.push_back({.steps = is_imported ? 0 : settings.target.training.steps,
                        .listed_steps = is_imported ? std::vector<int>() : settings.hessian.steps,
                        .path = folder.path()});
  }
  return subjects;
}

std::string cell(const Json& number) { return number.is_null() ? "-" : rounded(number); }

std::string time_left(const Json& part) {
  return part["seconds_left"].is_null() ? "" : format_duration(part["seconds_left"]);
}

std::string search_text(const Json& search, const store::SearchRecord& record) {
  const search::History& history = record.history;
  const std::string counts = fmt::format("Search: {}, {}", search["state"].get<std::string>(),
                                         trial_counts(history, search["trials"].get<int>(), ", "));
  if (search["state"] == "finished")
    return fmt::format("{}.\n\n{}", counts, verdict(history, record.provenance.settings.search));
  const std::string left = time_left(search);
  std::string text =
      left.empty() ? counts + ".\n" : fmt::format("{}; about {} left.\n", counts, left);
  if (const Json& best = search["best"]; !best.is_null()) {
    text += fmt::format("Lowest so far: trial {} with {}, {}\n", best["trial"].get<int>(),
                        cell(best["score"]), best["schedule"].get<std::string>());
  }
  const auto failed = std::ranges::find(history.trials, State::failed, &search::Evaluation::state);
  if (failed != history.trials.end()) {
    text +=
        fmt::format("Trial {} failed because {}\n", failed->task.trial, failed->outcome.failure);
  }
  return text;
}

std::string targets_text(const Json& targets, const Json& candidates) {
  Table table = {{"target", "seed", "state", "step", "skipped", "loss", "denoising", "samples",
                  "scores", "spectra", "time left"}};
  const auto fraction = [](const Json& done, const Json& total) {
    return done.dump() + '/' + total.dump();
  };
  for (const Json* group : {&targets, &candidates}) {
    for (const Json& target : *group) {
      auto& row = table.emplace_back();
      row = {target["name"],
             target["seed"].dump(),
             target["state"],
             fraction(target["step"], target["steps"]),
             target["skipped_steps"].dump(),
             cell(target["loss"]),
             cell(target["denoising_error"]),
             "-",
             "-",
             "-",
             time_left(target)};
      const Json& later = target["measured"];
      if (later.is_null()) continue;
      row[7] = fraction(later["samples"][0], later["samples"][1]);
      row[8] = std::to_string(later["scores"].size());
      row[9] = fraction(later["spectra"][0], later["spectra"][1]);
    }
  }
  return aligned(table) +
         "Each schedule has its own loss. `denoising` compares across them, but a model may\n"
         "denoise worse and sample better: `shape report` judges the targets by their samples.\n"
         "`scores` counts their kinds, and a batch has two spectra; `shape results` shows both.\n";
}

}  // namespace

std::string status(const store::Run& run, bool as_json) {
  const Settings settings = run.settings();
  const auto record = run.search();
  const auto best = record ? record->best_schedule(settings) : std::nullopt;
  const std::string writers = fmt::format("{}", fmt::join(store::Lease::holders(run.path()), "; "));

  Json json = {{"run", run.path().string()},
               {"running", writers.empty() ? Json() : Json(writers)},
               {"gave_up", logs_of_failed_jobs(run)},
               {"search", record ? search_status(*record, settings, best.has_value()) : Json()},
               {"targets", Json::array()},
               {"candidates", Json::array()}};
  for (const store::Subject& subject : all_targets(run, settings)) {
    json["targets"].push_back(target_status(subject, settings, best));
  }
  for (const store::TargetFolder& folder : run.candidates()) {
    json["candidates"].push_back(
        target_status({.steps = settings.transfer_steps(), .path = folder.path()}, settings, best));
  }
  if (as_json) return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';

  std::string failures;
  for (const std::string log : json["gave_up"])
    failures += fmt::format("A job gave up; {} says why.\n", log);
  return fmt::format("Run {}: {}.\n{}\n{}\n{}", run.path().string(),
                     writers.empty() ? "no job is running" : fmt::format("running ({})", writers),
                     failures,
                     record ? search_text(json["search"], *record) : "Search: not started.\n",
                     targets_text(json["targets"], json["candidates"]));
}

}  // namespace shape::report
