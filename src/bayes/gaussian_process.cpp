#include "bayes/gaussian_process.hpp"

#include <cmath>
#include <numbers>

namespace shape::bayes {

void Posterior::append(const Posterior& more) {
  append_columns(points, more.points);
  append_columns(whitened, more.whitened);
  mean = (Vector(points.cols()) << mean, more.mean).finished();
  variance = (Vector(points.cols()) << variance, more.variance).finished();
}

GaussianProcess::GaussianProcess(Matrix points, const Vector& values,
                                 Hyperparameters hyperparameters)
    : points_(std::move(points)), hyperparameters_(std::move(hyperparameters)) {
  Matrix covariance = hyperparameters_.kernel.lower_covariance(points_);
  covariance.diagonal().array() += hyperparameters_.noise_variance;
  factor_ = Cholesky(std::move(covariance));

  const Vector ones = factor_.whiten(Vector::Ones(values.size()));
  Vector residual = factor_.whiten(values);
  prior_mean_ = ones.dot(residual) / ones.squaredNorm();
  residual -= prior_mean_ * ones;

  weights_ = factor_.back_substitute(residual);
  fitted_values_ = values - hyperparameters_.noise_variance * weights_;
  const double normaliser = values.size() * std::log(2 * std::numbers::pi);
  log_likelihood_ = -(residual.squaredNorm() + factor_.log_determinant() + normaliser) / 2;
}

Posterior GaussianProcess::at(const Matrix& points) const {
  const Matern& kernel = hyperparameters_.kernel;
  Matrix cross = kernel.covariance(points_, points);
  Posterior posterior{.points = points};
  posterior.mean = prior_mean_ + (cross.transpose() * weights_).array();
  posterior.whitened = factor_.whiten(std::move(cross));
  posterior.variance = kernel.variance - posterior.whitened.colwise().squaredNorm().array();
  return posterior;
}

Matrix GaussianProcess::covariance(const Posterior& rows, const Posterior& columns) const {
  Matrix result = hyperparameters_.kernel.covariance(rows.points, columns.points);
  result.noalias() -= rows.whitened.transpose() * columns.whitened;
  return result;
}

Matrix GaussianProcess::point_gradients(const Posterior& here, const Posterior& others,
                                        const Sensitivity& sensitivity) const {
  Matrix by_whitened = here.whitened * (-2 * sensitivity.variance).asDiagonal();
  by_whitened.noalias() -= others.whitened * sensitivity.covariance;
  Matrix by_cross = factor_.back_substitute(std::move(by_whitened));
  by_cross.noalias() += weights_ * sensitivity.mean.transpose();
  const Matern& kernel = hyperparameters_.kernel;
  return kernel.point_gradients(points_, here.points, by_cross) +
         kernel.point_gradients(others.points, here.points, sensitivity.covariance);
}

// For each derivative D of the covariance K, the gradient is (wᵀ·D·w − trace(D·K⁻¹)) / 2, with w
// the weights. The prior mean sits at its optimum, so its own movement adds nothing to that.
LikelihoodDerivatives GaussianProcess::log_likelihood_derivatives() const {
  const Matrix inverse = factor_.lower_inverse();
  const auto by_length = hyperparameters_.kernel.length_derivatives(points_, inverse, weights_);
  const double noise = hyperparameters_.noise_variance;
  const double noise_trace = noise * inverse.trace();

  // The derivatives by the two variances add up to K itself.
  Vector traces(points_.rows() + 2);
  traces << by_length.traces, weights_.size() - noise_trace, noise_trace;
  Matrix products(weights_.size(), traces.size());
  products << by_length.products, fitted_values_.array() - prior_mean_, noise * weights_;

  const Matrix whitened = factor_.whiten(products);
  return {.gradient = (products.transpose() * weights_ - traces) / 2,
          .information = whitened.transpose() * whitened / 2};
}

}  // namespace shape::bayes
