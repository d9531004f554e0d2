#pragma once

#include "bayes/cholesky.hpp"
#include "bayes/matern.hpp"

namespace shape::bayes {

struct Hyperparameters {
  Matern kernel;
  double noise_variance = 0;
};

/// What a process believes about the noise-free function at some points.
struct Posterior {
  Matrix points;
  Vector mean;
  Vector variance;
  Matrix whitened;  ///< L⁻¹ · k(observed, points), the costly part, kept for covariances

  void append(const Posterior& more);
};

/// For each of some points, the derivatives of a quantity with respect to the posterior there.
struct Sensitivity {
  Vector mean;
  Vector variance;
  Matrix covariance;  ///< with each of some other points, a row each
};

/// With respect to the logarithms of the lengths, the variance and the noise variance, in that
/// order.
struct LikelihoodDerivatives {
  Vector gradient;
  /// The mean of the observed and the expected information, in which the costly terms cancel
  /// (Gilmour, Thompson and Cullis, 1995). It stands in for minus the Hessian.
  Matrix information;
};

/// A Gaussian process conditioned on noisy values. Its constant prior mean is the likeliest one.
class GaussianProcess {
 public:
  GaussianProcess(Matrix points, const Vector& values, Hyperparameters hyperparameters);

  const Hyperparameters& hyperparameters() const { return hyperparameters_; }
  double prior_mean() const { return prior_mean_; }

  /// The posterior mean at each observed point.
  const Vector& fitted_values() const { return fitted_values_; }

  Posterior at(const Matrix& points) const;
  Matrix covariance(const Posterior& rows, const Posterior& columns) const;

  /// The chain rule: the gradient of each point's quantity with respect to that point.
  Matrix point_gradients(const Posterior& here, const Posterior& others,
                         const Sensitivity& sensitivity) const;

  /// The log marginal likelihood of the values.
  double log_likelihood() const { return log_likelihood_; }
  LikelihoodDerivatives log_likelihood_derivatives() const;

 private:
  Matrix points_;
  Hyperparameters hyperparameters_;
  Cholesky factor_;
  double prior_mean_;
  double log_likelihood_;
  Vector weights_;  ///< K⁻¹ · (values − prior mean)
  Vector fitted_values_;
};

}  // namespace shape::bayes
