#include "page/surrogate.hpp"

#include <algorithm>
#include <utility>

#include "bayes/fit.hpp"
#include "bayes/warp.hpp"
#include "page/sections.hpp"

namespace shape::page {
namespace {

using bayes::Matrix;
using bayes::Vector;

constexpr int kFolds = 5;
constexpr int kSlicePoints = 40;

Matrix features_of(const search::Space& space, const std::vector<search::Theta>& thetas) {
  Matrix points(space.features(thetas[0]).size(), thetas.size());
  for (int i = 0; i < points.cols(); ++i)
    std::ranges::copy(space.features(thetas[i]), points.col(i).data());
  return points;
}

Points held_out(const Matrix& points, const Vector& scores, const bayes::Hyperparameters& fitted) {
  Points predictions;
  for (int fold = 0; fold < kFolds; ++fold) {
    std::vector<int> seen;
    for (int i = 0; i < scores.size(); ++i) {
      if (i % kFolds != fold) seen.push_back(i);
    }
    const Vector means =
        bayes::GaussianProcess(points(Eigen::indexing::all, seen), scores(seen), fitted)
            .at(points)
            .mean;
    for (int i = fold; i < scores.size(); i += kFolds) predictions.push_back({scores[i], means[i]});
  }
  return predictions;
}

/// Number `k` of the centre goes over the values that were tried.
std::vector<search::Theta> slice(const search::Space& space,
                                 const std::vector<search::Theta>& tried,
                                 const search::Theta& centre, size_t k) {
  const auto [low, high] =
      std::ranges::minmax(tried, {}, [&](const auto& theta) { return theta[k]; });
  std::vector<search::Theta> thetas(kSlicePoints);
  for (int i = 0; i < kSlicePoints; ++i) {
    const double along = i / (kSlicePoints - 1.0);
    thetas[i] = space.moved(centre, k,
                            space.is_logarithmic(k) ? low[k] * std::pow(high[k] / low[k], along)
                                                    : std::lerp(low[k], high[k], along));
  }
  return thetas;
}

}  // namespace

Beliefs believe(const search::Space& space, std::span<const search::Evaluation> trials,
                const search::Theta& centre) {
  std::vector<search::Theta> tried(trials.size());
  Vector scores(trials.size());
  for (size_t i = 0; i < trials.size(); ++i) {
    tried[i] = trials[i].task.theta;
    scores[i] = trials[i].outcome.score;
  }
  scores = bayes::warp_scores(scores);
  const Matrix points = features_of(space, tried);
  const bayes::GaussianProcess process = bayes::fit_process(points, scores);

  Beliefs beliefs = {.held_out = held_out(points, scores, process.hyperparameters()),
                     .centre = process.at(features_of(space, {centre})).mean[0]};
  for (size_t k = 0; k < centre.size(); ++k) {
    const std::vector<search::Theta> thetas = slice(space, tried, centre, k);
    const bayes::Posterior posterior = process.at(features_of(space, thetas));
    Ribbon& ribbon = beliefs.slices.emplace_back();
    for (int i = 0; i < kSlicePoints; ++i) {
      const double mean = posterior.mean[i];
      const double doubt = 2 * std::sqrt(std::max(posterior.variance[i], 0.0));
      ribbon.add(thetas[i][k], mean - doubt, mean, mean + doubt);
    }
  }
  return beliefs;
}

void add_surrogate(Document& page, const Study& study) {
  constexpr size_t kFewestTrials = 5;
  constexpr int kMostTrials = 500;  // a fit's time grows with the cube of their number
  if (!study.search) return;
  const search::History& history = study.search->history;
  const std::vector<search::Evaluation> scored = search::spread(history, kMostTrials);
  if (scored.size() < kFewestTrials) return;
  const Settings& settings = study.search->provenance.settings;
  const search::Task& centre = study.best ? study.best->task : history.lowest()->task;
  // A run does not keep its limit on the last log-SNR, which only stretches the features.
  const search::Space space(settings, std::nullopt);
  const std::vector<std::string> names = search::theta_names(settings);
  const Beliefs beliefs = believe(space, scored, centre.theta);

  page.section("What the surrogate learned");
  page.paragraph(fmt::format(
      "The search's Gaussian process, fitted again to {} {}trials. Scores are standardised, with "
      "the bad tail drawn in; lower is better. Where a curve is flat, its control point matters "
      "little. Bands are two deviations.",
      scored.size(), settings.search.rungs_in_use() > 0 ? "fully trained " : ""));
  const auto [low, high] = std::ranges::minmax(beliefs.held_out, {}, &Point::x);
  page.chart("surrogate",
             "Each is predicted from four fifths of the trials, with the kernel fitted to all.",
             {"Does it predict trials that it has not seen?",
              {"standardised score"},
              {"prediction"},
              {{Mark::hairline, {}, {{low.x, low.x}, {high.x, high.x}}, "exact"},
               {Mark::rings, {}, beliefs.held_out, "trials"}}});
  for (size_t k = 0; k < beliefs.slices.size(); ++k) {
    const bool is_point = std::cmp_less(k, settings.search.control_points);
    Chart chart = {is_point ? fmt::format("Moving control point {}", k + 1) : "Moving " + names[k],
                   {is_point ? fmt::format("θ{}", k + 1) : names[k],
                    space.is_logarithmic(k) ? Scale::logarithmic : Scale::linear},
                   {.title = "standardised score", .covers = {low.x, high.x}}};
    beliefs.slices[k].draw_on(chart, {}, "prediction");
    chart.series.push_back({Mark::dots,
                            page.pen(centre.schedule),
                            {{centre.theta[k], beliefs.centre}},
                            study.schedules[0].name});
    page.chart(fmt::format("surrogate-theta-{}", k + 1),
               is_point ? "The others move only to stay in order." : "The others stay as they are.",
               chart);
  }
}

}  // namespace shape::page
