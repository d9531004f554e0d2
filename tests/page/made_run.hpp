#pragma once

#include "process/schedule.hpp"
#include "store/run.hpp"

namespace shape::testing {

/// A run with the scores that a test chooses, written by the store's own writers.
struct MadeRun {
  using Scores = std::vector<double>;  ///< one for each seed

  explicit MadeRun(const std::filesystem::path& path) : run(path) {
    settings.search = {
        .trials = 1, .family = Family::spline, .vary_draw = false, .vary_weight = false};
    settings.target.training.steps = 4;
    settings.evaluate.scores = {"fid"};
  }

  const store::Run& saved() const {
    run.save_settings(settings);
    return run;
  }

  /// Finished, with one trial. NaN stands for a failure.
  void search(const Scores& best, const Scores& linear, const Scores& cosine) {
    history = {.finalists = {0}};
    for (uint32_t seed = 0; seed < best.size(); ++seed) history.fresh_seeds.push_back(seed);
    const auto add = [&](auto& group, search::Task task, const Scores& scores) {
      const auto evaluation = [&](double score) -> search::Evaluation {
        if (std::isnan(score)) return {task, 0, search::State::failed, {.failure = failure}};
        return {task, 0, search::State::done, {score}};
      };
      group.push_back(evaluation(scores[0]));
      for (task.seed = 0; task.seed < scores.size(); ++task.seed)
        history.repeats.push_back(evaluation(scores[task.seed]));
    };
    add(history.trials, {0, process::spline_spec(theta), theta}, best);
    add(history.baselines, {-1, "linear"}, linear);
    add(history.baselines, {-1, "cosine"}, cosine);
    save_search();
  }

  void save_search() const { store::write_search(run.search_file(), {{settings, data}, history}); }

  /// Trained and scored, with seeds from 42.
  void target(const std::string& name, const Scores& scores, const std::string& score = "fid") {
    if (scores.size() > settings.seeds_of_targets().size())
      settings =
          resolve(settings, {.assignments = {fmt::format("target.seeds={}", scores.size())}});
    for (uint32_t i = 0; i < scores.size(); ++i) {
      const store::TargetFolder folder = run.target(name, 42 + i);
      const store::TargetHeader header = {
          {settings, data}, name == "best" ? process::spline_spec(theta) : name, 4, 42 + i};
      store::write_metrics(folder.metrics_file(), {header, {{1, 1}, {1, NAN}, {1, 2}, {1, 1}}});
      store::write_model(folder.model_file(), {header});
      const auto file = folder.samples(4, settings).evaluation_file();
      store::Evaluation evaluation =
          exists(file) ? store::read_evaluation(file) : store::Evaluation{header};
      evaluation.scores.push_back(
          {score, "train", scores[i], NAN, settings.sample.count, 100, data});
      store::write_evaluation(file, evaluation);
    }
  }

  void targets(const Scores& best, const Scores& linear, const Scores& cosine,
               const std::string& score = "fid") {
    target("best", best, score);
    target("linear", linear, score);
    target("cosine", cosine, score);
  }

  store::Run run;
  Settings settings;
  search::History history;
  search::Theta theta = {1e-4, 1e-3, 4e-3, 0.012, 0.04};
  std::string data = "these images";
  std::string failure = "it diverged";
};

}  // namespace shape::testing
