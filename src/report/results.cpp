#include "report/results.hpp"

#include <algorithm>
#include <set>

#include <fmt/ranges.h>

#include "report/report.hpp"
#include "stats/dynamics.hpp"

namespace shape::report {
namespace {

using store::Subject;

void add_scores(Figures& figures, const std::string& column, const store::Evaluation& evaluation) {
  for (const store::Measured& score : evaluation.scores) {
    const std::string key = score.name + '_' + score.reference;
    figures.add(
        key, column, score.value,
        fmt::format("{}, {} {} images", score.name, score.reference_count, score.reference));
  }
}

void add_spectra(Figures& figures, const std::string& column, std::span<const Spectrum> spectra) {
  for (const store::Figure& figure : store::spectrum_figures()) {
    for (const double value : figure.of_each(spectra)) {
      if (!std::isnan(value)) figures.add(figure.name, column, value);
    }
  }
}

void add_hessians(Results& results, Model& model, const HessianSettings& settings) {
  const Subject& subject = model.subject;
  const auto header = subject.folder().header();
  if (!header || header->schedule != subject.schedule) return;
  if (subject.listed_steps.empty() && header->step < subject.halfway()) return;
  for (const int step : subject.hessian_steps()) {
    const auto file = subject.folder().hessian_file(step, settings);
    if (!exists(file)) continue;
    const store::Curvature curvature = store::read_curvature(file);
    if (!curvature.is_whole()) continue;
    model.curvatures[step] = curvature;
    Results::AtStep& at = results.hessian[step];
    add_spectra(at.own, subject.folder().name(), curvature.own);
    add_spectra(at.common, subject.folder().name(), curvature.common);
    at.unconverged += curvature.unconverged();
    at.share_is_vague |= std::ranges::any_of(curvature.own, [](const Spectrum& spectrum) {
      return spectrum.bulk.negative_share_high - spectrum.bulk.negative_share_low > 0.2;
    });
  }
}

void add_training(Figures& figures, std::span<const Model> models) {
  std::vector<const Model*> trained;
  for (const Model& model : models) {
    if (!model.is_trained || model.metrics.curve.empty()) continue;  // an import has no curve
    trained.push_back(&model);
    const store::Metrics& metrics = model.metrics;
    const std::string name = model.name();
    const stats::GradientSpread spread = stats::gradient_spread(metrics.curve);
    figures.add("denoising", name, metrics.denoising_error.value_or(NAN));
    figures.add("gradient_norm", name, spread.mean);
    figures.add("gradient_norm_deviation", name, spread.deviation);
    figures.add("gradient_norm_peak", name, spread.peak);
    figures.add("gradient_norm_spikes", name, spread.spikes);
  }
  const auto lacks_curve = [](const Model* model) { return model->metrics.validations.empty(); };
  if (std::ranges::any_of(trained, lacks_curve)) return;
  for (const Model* baseline : trained) {
    if (baseline->name() == "best") continue;
    for (const Model* model : trained) {
      if (model->subject.seed != baseline->subject.seed) continue;
      const auto steps = stats::steps_to_reach(model->metrics.validations,
                                               baseline->metrics.denoising_error.value_or(NAN));
      figures.add("steps_to_reach_" + baseline->name(), model->name(), steps.value_or(INFINITY));
    }
  }
}

void add_costs(Results& results, const store::Run& run) {
  auto& hours = results.device_hours;
  for (const store::Cost& cost : run.costs()) {
    auto stage =
        std::ranges::find_if(hours, [&](const auto& row) { return row.first == cost.stage; });
    if (stage == hours.end()) stage = hours.emplace(stage, cost.stage, 0);
    stage->second += cost.device_hours;
  }
}

store::Evaluation current_evaluation(const std::filesystem::path& file, const Settings& settings) {
  store::Evaluation evaluation = store::read_evaluation(file);
  const std::string dinov2 = std::string(name_of(Score::dinov2)) + settings.evaluate.grid_mark();
  std::erase_if(evaluation.scores, [&](const store::Measured& row) {
    return row.is(Score::dinov2, row.reference) && row.name != dinov2 &&
           row.name != dinov2 + std::string(kOtherWeights);
  });
  return evaluation;
}

void add_model(Results& results, const Subject& subject, const Settings& settings) {
  Model& model = results.models.emplace_back(Model{subject, subject.is_trained()});
  add_hessians(results, model, settings.hessian);
  if (const auto file = subject.folder().metrics_file(); exists(file)) {
    store::Metrics metrics = store::read_metrics(file);
    if (metrics.header.schedule == subject.schedule) model.metrics = std::move(metrics);
  }
  const auto file = subject.samples(settings).evaluation_file();
  if (!model.is_trained || !exists(file)) return;
  const store::Evaluation evaluation = current_evaluation(file, settings);
  model.scores = evaluation.scores;
  add_scores(results.scores, model.name(), evaluation);
}

Json transfer_json(const store::Transfer& transfer) {
  Json json = {{"score", transfer.score}, {"candidates", Json::array()}};
  for (const store::Candidate& c : transfer.candidates) {
    json["candidates"].push_back({{"trial", c.trial},
                                  {"schedule", c.schedule},
                                  {"proxy_score", c.proxy_score},
                                  {"target_score", c.target_score},
                                  {"kappa", c.kappa},
                                  {"common_kappa", c.common_kappa}});
  }
  for (const auto& [name, c] : transfer.correlations()) {
    json["spearman"][name] = {{"rho", c.rho}, {"low", c.low}, {"high", c.high}, {"count", c.count}};
  }
  return json;
}

std::string to_json(const Results& results, const Settings& settings) {
  Json json = {{"sample_count", settings.sample.count},
               {"sample_steps", std::min(settings.sample.steps, settings.timesteps)},
               {"scores", results.scores.json()},
               {"images", Json::array()},
               {"hessian", Json::array()},
               {"training", results.training.json()},
               {"transfer", results.transfer ? transfer_json(*results.transfer) : Json()},
               {"device_hours", Json::object()}};
  for (const auto& [count, figures] : results.outside) {
    json["images"].push_back({{"sample_count", count}, {"scores", figures.json()}});
  }
  for (const auto& [step, at] : results.hessian) {
    json["hessian"].push_back({{"step", step},
                               {"unconverged", at.unconverged},
                               {"own", at.own.json()},
                               {"common", at.common.json()}});
  }
  for (const auto& [stage, hours] : results.device_hours) json["device_hours"][stage] = hours;
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

std::string to_text(const Results& results, const Settings& settings) {
  std::string text;
  const auto section = [&](const std::string& title, const std::string& body) {
    if (!body.empty()) text += fmt::format("{}{}\n{}", text.empty() ? "" : "\n", title, body);
  };
  const char* spread =
      settings.seeds_of_targets().size() > 1 ? " (mean ± deviation over seeds)" : "";
  section(fmt::format("Scores of {}{}. Lower is better, but for precision and recall:",
                      describe_sampling(results, settings), spread),
          results.scores.text());
  for (const auto& [count, figures] : results.outside) {
    section(
        fmt::format("Scores of {} images made elsewhere; they compare only with as many samples:",
                    count),
        figures.text());
  }
  section(fmt::format("Training{}:", spread), results.training.text());
  for (const auto& [step, at] : results.hessian) {
    section(fmt::format("Hessian of each schedule's own loss at step {} (mean ± deviation over "
                        "batches and seeds):",
                        step),
            at.own.text());
    if (at.share_is_vague)
      text += "negative_share says little: it may lie anywhere from its low to its high.\n";
    section(fmt::format("Hessian of the common loss at step {}, which compares across schedules:",
                        step),
            at.common.text());
    if (at.unconverged > 0)
      text += fmt::format("{} of these spectra did NOT converge.\n", at.unconverged);
  }
  if (results.transfer) section("Transfer:", transfer_verdict(*results.transfer));
  Table costs;
  for (const auto& [stage, hours] : results.device_hours) costs.push_back({stage, rounded(hours)});
  section("Device-hours:", costs.empty() ? "" : aligned(costs));

  const std::vector<std::string> lacking = stages_to_run(results, settings);
  if (!lacking.empty())
    section("Stages still to run for the present settings and the present best:",
            fmt::format("{}\n", fmt::join(lacking, "; ")));
  return text;
}

}  // namespace

Results collect(const store::Run& run, const Settings& settings) {
  Results results{.transfer = run.transfer(settings)};
  for (const Subject& subject : run.wanted_targets(settings)) add_model(results, subject, settings);
  for (const std::string& path : settings.evaluate.images) {
    if (!exists(run.outside_evaluation_file(path))) continue;
    const auto evaluation = current_evaluation(run.outside_evaluation_file(path), settings);
    if (evaluation.scores.empty()) continue;
    add_scores(results.outside[evaluation.scores.at(0).sample_count], path, evaluation);
  }
  add_training(results.training, results.models);
  add_costs(results, run);
  return results;
}

std::string describe_sampling(const Results& results, const Settings& settings) {
  const auto way = [&](const SampleSettings& sample) {
    return fmt::format("{} of {}", std::min(sample.steps, settings.timesteps),
                       kSamplerNames[int(sample.sampler)]);
  };
  std::set<std::string> others;
  for (const Model& model : results.models) {
    const std::string own = way(with_method(settings, model.subject.schedule).sample);
    if (own != way(settings.sample)) others.insert(fmt::format("{} takes {}", model.name(), own));
  }
  return fmt::format("{} samples at {} steps{}", settings.sample.count,
                     std::min(settings.sample.steps, settings.timesteps),
                     others.empty() ? "" : fmt::format(" ({})", fmt::join(others, "; ")));
}

std::vector<std::string> stages_to_run(const Results& results, const Settings& settings) {
  std::vector<std::string> untrained;
  for (const Model& model : results.models) {
    if (!model.is_trained) untrained.push_back(model.subject.name);
  }
  std::vector<std::string> stages;
  if (!untrained.empty())
    stages.push_back(fmt::format("target, for {}", fmt::join(untrained, ", ")));
  const auto any_lacks = [&](auto member) {
    return std::ranges::any_of(results.models,
                               [&](const Model& one) { return (one.*member).empty(); });
  };
  if (any_lacks(&Model::scores)) stages.emplace_back("sample and evaluate");
  if (any_lacks(&Model::curvatures)) stages.emplace_back("hessian");
  if (!results.transfer && settings.transfer.candidates > 0) stages.emplace_back("transfer");
  return stages;
}

std::string results(const store::Run& run, bool as_json) {
  const Settings settings = run.settings();
  return (as_json ? to_json : to_text)(collect(run, settings), settings);
}

}  // namespace shape::report
