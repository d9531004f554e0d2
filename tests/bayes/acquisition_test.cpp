#include <cmath>
#include <numbers>
#include <set>

#include <Eigen/Cholesky>

#include "bayes/examples.hpp"
#include "bayes/improvement.hpp"
#include "bayes/q_log_ei.hpp"

namespace shape::bayes {
namespace {

TEST(Sobol, EveryDyadicBoxHoldsOnePoint) {
  const Matrix points = examples::points(64, 64, 5);
  const auto boxes_hit = [&](int axis, int columns, int other_axis) {
    std::set<std::pair<int, int>> boxes;
    const int rows = 64 / columns;
    for (const auto point : points.colwise()) {
      boxes.emplace(point[axis] * columns, point[other_axis] * rows);
    }
    return boxes.size();
  };
  for (int axis = 0; axis < 64; ++axis) EXPECT_EQ(boxes_hit(axis, 64, 0), 64);
  for (const int columns : {2, 4, 8, 16, 32}) EXPECT_EQ(boxes_hit(0, columns, 1), 64);
}

TEST(Sobol, AnyStretchBelongsToTheSequenceOfItsKey) {
  const Matrix whole = examples::points(4, 20, 5);
  for (const int first : {1, 2, 13}) {
    EXPECT_EQ(sobol_points(3, first, 7, {.seed = 5}), whole.block(0, first, 3, 7));
  }
  EXPECT_GT((examples::points(4, 20, 6) - whole).cwiseAbs().mean(), 0.1);
}

/// log ∫₀^∞ t·φ(t − z) dt by the midpoint rule, with φ(z) taken out so that nothing underflows.
double log_improvement_by_quadrature(double z) {
  const double step = 1e-4 / std::max(1.0, -z);
  double sum = 0;
  for (int i = 0; i < 300'000; ++i) {
    const double t = (i + 0.5) * step;
    sum += t * std::exp(t * z - t * t / 2) * step;
  }
  return std::log(sum) - z * z / 2 - std::log(2 * std::numbers::pi) / 2;
}

TEST(Improvement, MatchesQuadratureFarIntoTheTail) {
  for (const double z : {4.0, 0.0, -3.0, -24.9, -25.1, -300.0}) {
    EXPECT_NEAR(log_mean_improvement(Vector{{2 * z}}, 2).value,
                std::log(2) + log_improvement_by_quadrature(z), 1e-7)
        << "z = " << z;
  }
}

TEST(Improvement, GradientMatchesDifferences) {
  const auto improvement = [](const Vector& x) { return log_mean_improvement(x.head(3), x[3]); };
  for (const Vector& at : {Vector{{1, -0.5, -20, 0.7}}, Vector{{-40, -40.02, -45, 0.9}}}) {
    Vector gradient(4);
    gradient << improvement(at).by_margin, improvement(at).by_deviation;
    examples::expect_gradient([&](const Vector& x) { return improvement(x).value; }, at, gradient);
  }
}

QLogEi acquisition_with(const GaussianProcess& process, double incumbent, const Matrix& pending,
                        int draws) {
  QLogEi acquisition(process, incumbent, sobol_normals(8, draws, {.seed = 7}).transpose());
  for (int i = 0; i < pending.cols(); ++i) acquisition.add_pending(pending.col(i));
  return acquisition;
}

TEST(QLogEi, OnePointGivesTheClosedForm) {
  const GaussianProcess process = examples::process(10);
  const QLogEi acquisition = acquisition_with(process, -0.2, Matrix(3, 0), 16);
  const Posterior posterior = process.at(examples::points(3, 6, 2));
  for (int i = 0; i < 6; ++i) {
    const double deviation = std::sqrt(posterior.variance[i]);
    const double z = (-0.2 - posterior.mean[i]) / deviation;
    const double expected = z * std::erfc(-z / std::sqrt(2)) / 2 +
                            std::exp(-z * z / 2) / std::sqrt(2 * std::numbers::pi);
    EXPECT_NEAR(acquisition.value(posterior.points.col(i)), std::log(deviation * expected), 1e-7);
  }
}

TEST(QLogEi, MatchesPlainMonteCarloOverACorrelatedBatch) {
  constexpr int kDraws = 200'000;
  const GaussianProcess process = examples::process(6);
  const Matrix batch = 0.6 + 0.4 * examples::points(3, 4, 2).array();
  const Posterior joint = process.at(batch);
  const double incumbent = joint.mean.minCoeff();
  const Matrix root = process.covariance(joint, joint).llt().matrixL();
  const Matrix normals = examples::noise(4 * kDraws, 8).reshaped(4, kDraws);
  const Matrix values = (root * normals).colwise() + joint.mean;
  const auto improvement_of_first = [&](int count) {
    return (incumbent - values.topRows(count).colwise().minCoeff().array()).max(0).mean();
  };

  const QLogEi acquisition = acquisition_with(process, incumbent, batch.leftCols(3), 4096);
  EXPECT_NEAR(acquisition.value(batch.col(3)), std::log(improvement_of_first(4)), 0.01);
  EXPECT_NEAR(acquisition.log_gains(process.at(batch.col(3)))[0],
              std::log(improvement_of_first(4) - improvement_of_first(3)), 0.05);
}

TEST(QLogEi, GradientMatchesDifferences) {
  const GaussianProcess process = examples::process(15);
  const Matrix candidates = examples::points(3, 4, 3);
  for (const int pending : {0, 1, 5}) {
    for (const double incumbent : {0.0, -30.0}) {
      const QLogEi acquisition =
          acquisition_with(process, incumbent, examples::points(3, pending, 2), 64);
      Matrix gradients;
      const Vector gains = acquisition.log_gains(candidates, gradients);
      for (int i = 0; i < candidates.cols(); ++i) {
        EXPECT_NEAR(acquisition.log_gains(process.at(candidates.col(i)))[0], gains[i], 1e-6);
        examples::expect_gradient(
            [&](const Vector& x) { return acquisition.log_gains(process.at(x))[0]; },
            candidates.col(i), gradients.col(i));
      }
    }
  }
}

TEST(QLogEi, RepeatingAPendingPointGainsNothing) {
  const GaussianProcess process = examples::process(10);
  const Vector point{{0.9, 0.1, 0.2}};
  const double alone = acquisition_with(process, 0, Matrix(3, 0), 1024).value(point);
  EXPECT_NEAR(acquisition_with(process, 0, point.replicate(1, 3), 1024).value(point), alone, 2e-3);
}

}  // namespace
}  // namespace shape::bayes
