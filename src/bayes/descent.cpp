#include "bayes/descent.hpp"

#include <algorithm>
#include <cmath>

#include <Eigen/Cholesky>

namespace shape::bayes {
namespace {

constexpr int kMaxEvaluations = 100;

}  // namespace

Descent::Descent(const Vector& start, Options options)
    : options_(std::move(options)),
      lowest_{start.cwiseMax(options_.lower).cwiseMin(options_.upper), HUGE_VAL},
      next_(lowest_.point),
      reach_(options_.first_step) {}

void Descent::tell(double value, const Vector& gradient, const Matrix& curvature) {
  const double gain = lowest_.value - value;
  const bool given_curvature = curvature.size() > 0;
  if (given_curvature && gain > 0) hessian_ = curvature;
  if (++evaluations_ > 1) {
    const Vector step = next_ - lowest_.point;
    const double length = step.lpNorm<Eigen::Infinity>();
    reach_ = gain > 0 ? std::clamp(2 * length, reach_, options_.longest_step) : length / 3;
    learn(step, gradient - gradient_);
  } else if (!given_curvature) {
    hessian_ = Vector::Constant(gradient.size(), gradient.norm() / reach_).asDiagonal();
  }
  if (gain > 0 || evaluations_ == 1) {
    lowest_ = {next_, value};
    gradient_ = gradient;
  }

  Vector step = newton_step();
  step *= std::min(1.0, reach_ / step.lpNorm<Eigen::Infinity>());
  next_ = (lowest_.point + step).cwiseMax(options_.lower).cwiseMin(options_.upper);
  const double promise = -gradient_.dot(step) - step.dot(hessian_ * step) / 2;
  // A Hessian learned from a few steps may promise too little, so the last step must agree.
  const bool settled = given_curvature || std::abs(gain) < options_.tolerance;
  finished_ = !(promise > 0) || (promise < options_.tolerance && settled) ||
              evaluations_ == kMaxEvaluations;
}

// BFGS with Powell's damping, which keeps the Hessian positive where the objective is not convex.
void Descent::learn(const Vector& step, const Vector& gradient_change) {
  const Vector expected = hessian_ * step;
  const double expected_bend = step.dot(expected);
  const double bend = step.dot(gradient_change);
  if (!(expected_bend > 0) || !std::isfinite(bend)) return;
  const double trust =
      bend < 0.2 * expected_bend ? 0.8 * expected_bend / (expected_bend - bend) : 1;
  const Vector change = trust * gradient_change + (1 - trust) * expected;
  hessian_.noalias() += change * (change / step.dot(change)).transpose();
  hessian_.noalias() -= expected * (expected / expected_bend).transpose();
}

// A coordinate that the gradient presses against a wall stays there.
Vector Descent::newton_step() const {
  Matrix hessian = hessian_;
  Vector downhill = -gradient_;
  for (int i = 0; i < downhill.size(); ++i) {
    if (lowest_.point[i] != (downhill[i] < 0 ? options_.lower[i] : options_.upper[i])) continue;
    hessian.row(i).setZero();
    hessian.col(i).setUnit(i);
    downhill[i] = 0;
  }
  return hessian.ldlt().solve(downhill);
}

}  // namespace shape::bayes
