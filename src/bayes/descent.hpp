#pragma once

#include "bayes/matrix.hpp"

namespace shape::bayes {

struct Minimum {
  Vector point;
  double value;
};

/// A quasi-Newton descent within a box. The caller evaluates the objective, and so can do that for
/// many descents at once.
class Descent {
 public:
  struct Options {
    Vector lower;
    Vector upper;
    double first_step;    ///< the most that a coordinate moves at first
    double longest_step;  ///< and ever
    double tolerance;     ///< it ends when steps gain less than this
  };

  Descent(const Vector& start, Options options);

  bool finished() const { return finished_; }

  /// Where the objective is wanted next.
  const Vector& next() const { return next_; }

  /// The objective at next(). A positive definite estimate of its Hessian, if there is one, takes
  /// the place of what earlier steps have taught.
  void tell(double value, const Vector& gradient, const Matrix& curvature = {});

  /// Of the points evaluated, so it is never worse than the start.
  const Minimum& lowest() const { return lowest_; }

 private:
  void learn(const Vector& step, const Vector& gradient_change);
  Vector newton_step() const;

  Options options_;
  Minimum lowest_;
  Vector gradient_;  ///< at the lowest point
  Matrix hessian_;
  Vector next_;
  double reach_;  ///< the most that a coordinate may move in the next step
  int evaluations_ = 0;
  bool finished_ = false;
};

}  // namespace shape::bayes
