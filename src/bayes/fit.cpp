#include "bayes/fit.hpp"

#include <cmath>
#include <optional>
#include <vector>

#include "bayes/descent.hpp"

namespace shape::bayes {
namespace {

/// In the log of the posterior density. Hyperparameters within 0.5 of the peak are all plausible.
constexpr double kTolerance = 0.1;
constexpr int kMostFromScratch = 200;

/// A log-normal prior, cut off where the covariance would become too ill-conditioned to factor.
struct Prior {
  double median;
  double log_spread;
  double lowest;
  double highest;
};

/// In the order of LikelihoodDerivatives.
std::vector<Prior> priors_for(Eigen::Index dimension) {
  // Distances in a cube grow as the root of its dimension, so the lengths must too.
  const Prior length{0.2 * std::sqrt(dimension), 1, 1e-2, 1e2};
  const Prior variance{1, 1, 1e-2, 1e3};
  const Prior noise_variance{0.03, 2, 1e-6, 10};
  std::vector<Prior> priors(dimension, length);
  priors.insert(priors.end(), {variance, noise_variance});
  return priors;
}

Vector column_of(const std::vector<Prior>& priors, double Prior::* field) {
  Vector column(priors.size());
  for (int i = 0; i < column.size(); ++i) column[i] = priors[i].*field;
  return column;
}

Hyperparameters from_logarithms(const Vector& logarithms) {
  const Vector values = logarithms.array().exp();
  const Eigen::Index dimension = values.size() - 2;
  return {.kernel = {.lengths = values.head(dimension), .variance = values[dimension]},
          .noise_variance = values[dimension + 1]};
}

struct Fit {
  Vector logarithms;
  GaussianProcess process;
};

Fit fit_from(const Vector& start, const Matrix& points, const Vector& values) {
  const std::vector<Prior> priors = priors_for(points.rows());
  const Vector centre = column_of(priors, &Prior::median).array().log();
  const Vector precision = column_of(priors, &Prior::log_spread).array().square().inverse();
  Descent descent(start, {.lower = column_of(priors, &Prior::lowest).array().log(),
                          .upper = column_of(priors, &Prior::highest).array().log(),
                          .first_step = 1,
                          .longest_step = 1.5,
                          .tolerance = kTolerance});
  std::optional<GaussianProcess> best;
  do {
    GaussianProcess process(points, values, from_logarithms(descent.next()));
    const Vector deviation = descent.next() - centre;
    const Vector pull = precision.cwiseProduct(deviation);
    const double surprise = deviation.dot(pull) / 2 - process.log_likelihood();
    auto [gradient, information] = process.log_likelihood_derivatives();
    information.diagonal() += precision;
    if (!best || surprise < descent.lowest().value) best = std::move(process);
    descent.tell(surprise, pull - gradient, information);
  } while (!descent.finished());
  return {descent.lowest().point, std::move(*best)};
}

Fit fit(const Matrix& points, const Vector& values) {
  if (values.size() > kMostFromScratch) {
    // A third of the points lead most of the way, at a small share of the cost.
    const auto some = Eigen::seq(0, values.size() - 1, 3);
    return fit_from(fit(points(Eigen::indexing::all, some), values(some)).logarithms, points,
                    values);
  }
  // From a low noise level, the descent can end at a process that threads every noisy value.
  Vector start = column_of(priors_for(points.rows()), &Prior::median).array().log();
  start[start.size() - 1] = std::log(0.3);
  return fit_from(start, points, values);
}

}  // namespace

GaussianProcess fit_process(const Matrix& points, const Vector& values) {
  return fit(points, values).process;
}

}  // namespace shape::bayes
