#pragma once

#include "bayes/gaussian_process.hpp"

namespace shape::bayes {

/// q-LogEI (Ament et al., 2023): the log of the amount by which the lowest value of a batch is
/// expected to undercut the incumbent. The batch is the pending points and one candidate.
///
/// The pending values are drawn jointly by Monte Carlo. Given a draw, the candidate's value is
/// normal and its gain has a closed form, so nothing needs smoothing and q = 1 is exactly LogEI.
class QLogEi {
 public:
  /// `normals` has a row for each draw, and a column for each point that will be pending.
  QLogEi(const GaussianProcess& process, double incumbent, Matrix normals);

  void add_pending(const Vector& point);

  /// q-LogEI of the pending points with `candidate`.
  double value(const Vector& candidate) const;

  /// The log of what each candidate adds to the expected improvement of the pending points. It has
  /// the same maxima as value(), but does not flatten out as the batch grows.
  Vector log_gains(const Posterior& candidates) const;

  /// The same, and its gradient for each candidate.
  Vector log_gains(const Matrix& candidates, Matrix& gradients) const;

 private:
  /// Candidates' values as mean + loadingsᵀ · (a draw's normals) + deviation · ε.
  struct Conditional {
    Matrix loadings;
    Vector deviation;
    Matrix margins;  ///< by how much each candidate (column) is expected to win each draw (row)
  };
  Conditional condition(const Posterior& candidates) const;

  const GaussianProcess& process_;
  double incumbent_;
  Matrix normals_;
  Posterior pending_;
  Cholesky pending_factor_;
  Vector lowest_;  ///< in each draw, the lowest of the incumbent and the pending values
};

}  // namespace shape::bayes
