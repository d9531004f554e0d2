#include <cmath>
#include <numbers>

#include <Eigen/LU>

#include "base/error.hpp"
#include "bayes/descent.hpp"
#include "bayes/examples.hpp"
#include "bayes/fit.hpp"
#include "bayes/warp.hpp"

namespace shape::bayes {
namespace {

Matrix textbook_matern(const Matern& kernel, const Matrix& rows, const Matrix& columns) {
  Matrix result(rows.cols(), columns.cols());
  for (int i = 0; i < rows.cols(); ++i) {
    for (int j = 0; j < columns.cols(); ++j) {
      const double r = (rows.col(i) - columns.col(j)).cwiseQuotient(kernel.lengths).norm();
      result(i, j) = (1 + std::sqrt(5) * r + 5 * r * r / 3) * std::exp(-std::sqrt(5) * r);
    }
  }
  return kernel.variance * result;
}

TEST(Cholesky, AgreesWithEigenForEveryShapeOfPanel) {
  for (const int size : {1, 3, 4, 12, 13, 38}) {
    const Matrix root = examples::noise(size * size, 1).reshaped(size, size);
    const Matrix matrix = root * root.transpose() + Matrix::Identity(size, size);
    const Cholesky factor(matrix);
    const Matrix inverse = factor.lower_inverse().selfadjointView<Eigen::Lower>();
    EXPECT_TRUE(inverse.isApprox(matrix.inverse(), 1e-10));
    EXPECT_NEAR(factor.log_determinant(), std::log(matrix.determinant()), 1e-10);
    for (const int count : {1, 4, 5, 9, 12, 27}) {
      const Matrix columns = examples::noise(size * count, 2).reshaped(size, count);
      EXPECT_TRUE(
          (matrix * factor.back_substitute(factor.whiten(columns))).isApprox(columns, 1e-10));
    }
  }
  EXPECT_THROW(Cholesky(Matrix{{1, 2}, {2, 1}}), Error);
}

TEST(GaussianProcess, AgreesWithADenseInverse) {
  constexpr int kCount = 30;
  const auto [kernel, noise_variance] = examples::hyperparameters();
  const Matrix observed = examples::points(3, kCount, 1);
  const Vector values = examples::waves(observed);
  const Matrix asked = examples::points(3, 5, 2);
  const Matrix noisy = textbook_matern(kernel, observed, observed) +
                       noise_variance * Matrix::Identity(kCount, kCount);
  const Matrix inverse = noisy.inverse();
  const Matrix cross = textbook_matern(kernel, observed, asked);
  const double level = (inverse * values).sum() / inverse.sum();
  const Vector residual = values.array() - level;
  const Vector weights = inverse * residual;
  const Vector mean = level + (cross.transpose() * weights).array();
  const Matrix covariance =
      textbook_matern(kernel, asked, asked) - cross.transpose() * (inverse * cross);

  const GaussianProcess process(observed, values, examples::hyperparameters());
  const Posterior posterior = process.at(asked);
  EXPECT_TRUE(posterior.mean.isApprox(mean, 1e-9));
  EXPECT_TRUE(posterior.variance.isApprox(covariance.diagonal(), 1e-9));
  EXPECT_TRUE(process.covariance(posterior, posterior).isApprox(covariance, 1e-9));
  EXPECT_TRUE(process.fitted_values().isApprox(process.at(observed).mean, 1e-9));
  EXPECT_NEAR(-2 * process.log_likelihood(),
              residual.dot(weights) + std::log(noisy.determinant()) +
                  kCount * std::log(2 * std::numbers::pi),
              1e-8);
}

TEST(GaussianProcess, LikelihoodGradientMatchesDifferences) {
  for (const int count : {1, 7, 75}) {  // The last spans several panels of the inverse.
    const Matrix observed = examples::points(3, count, 1);
    const auto process_at = [&](const Vector& logarithms) {
      const Vector scales = logarithms.array().exp();
      return GaussianProcess(observed, examples::waves(observed),
                             {{scales.head(3), scales[3]}, scales[4]});
    };
    const Vector at{{-1.0, 0.2, -0.5, 0.4, -3.0}};
    examples::expect_gradient([&](const Vector& x) { return process_at(x).log_likelihood(); }, at,
                              process_at(at).log_likelihood_derivatives().gradient);
  }
}

TEST(Fit, LearnsTheNoiseAndWhichCoordinateMatters) {
  // The largest set is fitted from a part of itself.
  for (const auto& [count, deviation] : {std::pair(120, 0.03), {120, 0.3}, {400, 0.03}}) {
    const Matrix points = examples::points(3, count, 3);
    const Vector truth = (8 * points.row(1).array()).sin();
    const auto [kernel, noise_variance] =
        fit_process(points, truth + deviation * examples::noise(count, 4)).hyperparameters();
    EXPECT_NEAR(std::sqrt(noise_variance), deviation, 0.25 * deviation);
    EXPECT_LT(5 * kernel.lengths[1], std::min(kernel.lengths[0], kernel.lengths[2]));
  }
}

TEST(Fit, AveragesConflictingScoresAtOnePoint) {
  const GaussianProcess process = fit_process(Matrix::Constant(2, 4, 0.5), Vector{{-1, 1, 0, 2}});
  EXPECT_TRUE(process.fitted_values().isConstant(0.5, 1e-9));
  EXPECT_GT(process.hyperparameters().noise_variance, 0.3);
}

TEST(Warp, KeepsTheOrderAndStandardises) {
  const Vector warped = warp_scores(Vector{{-3, -1, 0, 0.5, 2, 40, 1e9, 1e200}});
  for (int i = 1; i < warped.size(); ++i) EXPECT_LT(warped[i - 1], warped[i]);
  EXPECT_NEAR(warped.mean(), 0, 1e-12);
  EXPECT_NEAR(warped.squaredNorm(), warped.size(), 1e-12);
}

TEST(Warp, OneHugeScoreLeavesTheOthersApart) {
  const Vector warped = warp_scores(Vector{{1, 2, 3, 4, 1e12}});
  EXPECT_GT(warped[3] - warped[0], 0.5);
}

TEST(Warp, FailuresRankLastEvenAmongEqualScores) {
  const Vector varied = warp_scores(Vector{{1, NAN, 2, 9, -HUGE_VAL}});
  EXPECT_EQ(varied[1], varied[3]);
  EXPECT_EQ(varied[4], varied[3]);
  const Vector equal = warp_scores(Vector{{5, NAN, 5}});
  EXPECT_GT(equal[1], equal[0]);
}

TEST(Descent, StopsAtTheBoundThatCutsOffRosenbrocksValley) {
  Descent descent(Vector{{-1, 1}}, {Vector{{-2, -2}}, Vector{{0.5, 2}}, 0.1, 1, 1e-12});
  while (!descent.finished()) {
    const Vector x = descent.next();
    const double wall = x[1] - x[0] * x[0];
    descent.tell((x[0] - 1) * (x[0] - 1) + 100 * wall * wall,
                 Vector{{2 * (x[0] - 1) - 400 * x[0] * wall, 200 * wall}});
  }
  EXPECT_TRUE(descent.lowest().point.isApprox(Vector{{0.5, 0.25}}, 1e-5));
  EXPECT_NEAR(descent.lowest().value, 0.25, 1e-9);
}

TEST(Descent, GivenTheCurvatureOfAQuadraticTakesOneStep) {
  const Matrix hessian{{100, 9}, {9, 1}};
  Descent descent(Vector{{0.5, -0.3}}, {-Vector::Ones(2), Vector::Ones(2), 1, 1, 1e-9});
  for (int i = 0; i < 2; ++i) {
    const Vector x = descent.next();
    descent.tell(x.dot(hessian * x) / 2, hessian * x, hessian);
  }
  EXPECT_TRUE(descent.finished());
  EXPECT_TRUE(descent.lowest().point.isZero(1e-12));
}

TEST(Descent, StaysAtTheStartWithoutASlopeToFollow) {
  for (const double slope : {0.0, std::nan("")}) {
    Descent descent(Vector{{0.5}}, {Vector{{0.0}}, Vector{{1.0}}, 0.1, 1, 1e-3});
    descent.tell(1, Vector{{slope}});
    EXPECT_TRUE(descent.finished());
    EXPECT_EQ(descent.lowest().point[0], 0.5);
  }
}

}  // namespace
}  // namespace shape::bayes
