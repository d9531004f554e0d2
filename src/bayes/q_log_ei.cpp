#include "bayes/q_log_ei.hpp"

#include <cmath>

#include "base/error.hpp"
#include "bayes/improvement.hpp"

namespace shape::bayes {
namespace {

/// As a share of the prior variance. It keeps the factor finite when pending points coincide.
constexpr double kJitter = 1e-11;

}  // namespace

QLogEi::QLogEi(const GaussianProcess& process, double incumbent, Matrix normals)
    : process_(process),
      incumbent_(incumbent),
      normals_(std::move(normals)),
      pending_(process.at(Matrix(process.hyperparameters().kernel.lengths.size(), 0))),
      lowest_(Vector::Constant(1, incumbent)) {}  // With nothing pending, all draws are alike.

void QLogEi::add_pending(const Vector& point) {
  const Eigen::Index index = pending_.points.cols();
  if (index == normals_.cols()) throw Error("q-LogEI has draws for {} points only", index);
  const Posterior added = process_.at(point);
  const Conditional given = condition(added);

  if (index == 0) lowest_.setConstant(normals_.rows(), incumbent_);
  Vector drawn = normals_.leftCols(index) * given.loadings.col(0);
  drawn.array() += added.mean[0] + given.deviation[0] * normals_.col(index).array();
  lowest_ = lowest_.cwiseMin(drawn);
  pending_factor_.append(given.loadings, given.deviation[0]);
  pending_.append(added);
}

double QLogEi::value(const Vector& candidate) const {
  const double log_gain = log_gains(process_.at(candidate))[0];
  const double secured = (incumbent_ - lowest_.array()).mean();
  return secured > 0 ? std::log(secured + std::exp(log_gain)) : log_gain;
}

Vector QLogEi::log_gains(const Matrix& candidates, Matrix& gradients) const {
  const Posterior here = process_.at(candidates);
  const Conditional given = condition(here);
  Vector gains(candidates.cols());
  Vector by_variance(gains.size());
  Matrix by_margins(lowest_.size(), gains.size());
  for (int i = 0; i < gains.size(); ++i) {
    const LogImprovement gain = log_mean_improvement(given.margins.col(i), given.deviation[i]);
    gains[i] = gain.value;
    by_variance[i] = gain.by_deviation / (2 * given.deviation[i]);
    by_margins.col(i) = gain.by_margin;
  }

  Matrix by_loadings = given.loadings * (-2 * by_variance).asDiagonal();
  by_loadings.noalias() -=
      normals_.topLeftCorner(lowest_.size(), given.loadings.rows()).transpose() * by_margins;
  gradients =
      process_.point_gradients(here, pending_,
                               {.mean = -by_margins.colwise().sum(),
                                .variance = by_variance,
                                .covariance = pending_factor_.back_substitute(by_loadings)});
  return gains;
}

Vector QLogEi::log_gains(const Posterior& candidates) const {
  const Conditional given = condition(candidates);
  Vector gains(candidates.points.cols());
  for (int i = 0; i < gains.size(); ++i) {
    gains[i] = log_mean_improvement(given.margins.col(i), given.deviation[i]).value;
  }
  return gains;
}

QLogEi::Conditional QLogEi::condition(const Posterior& candidates) const {
  Conditional given{.loadings = pending_factor_.whiten(process_.covariance(pending_, candidates))};
  const Vector left = candidates.variance - given.loadings.colwise().squaredNorm().transpose();
  const double jitter = kJitter * process_.hyperparameters().kernel.variance;
  given.deviation = (left.array().max(0) + jitter).sqrt();

  given.margins = lowest_.replicate(1, left.size()).rowwise() - candidates.mean.transpose();
  given.margins.noalias() -=
      normals_.topLeftCorner(lowest_.size(), given.loadings.rows()) * given.loadings;
  return given;
}

}  // namespace shape::bayes
