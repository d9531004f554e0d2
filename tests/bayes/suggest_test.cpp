#include "bayes/suggest.hpp"

#include <cmath>

#include <gmock/gmock.h>

#include "base/error.hpp"
#include "bayes/examples.hpp"

namespace shape::bayes {
namespace {

Trials bowl_trials(int count) {
  const Matrix points = examples::points(2, count, 1);
  return {points, examples::bowl(points)};
}

Matrix suggest_in_square(const Trials& trials, int count, const Matrix& pending = Matrix(2, 0)) {
  return suggest(Region(), trials, pending, count, 1, 0);
}

void expect_apart_and_in_the_cube(const Matrix& points) {
  EXPECT_TRUE((points.array() >= 0 && points.array() <= 1).all()) << points;
  for (int i = 0; i < points.cols(); ++i) {
    for (int j = 0; j < i; ++j) EXPECT_GE((points.col(i) - points.col(j)).norm(), 1e-3);
  }
}

TEST(Suggest, ClosesInOnAMinimum) {
  Trials trials{examples::points(4, 10, 1)};
  for (uint32_t round = 0; round < 6; ++round) {
    trials.scores = examples::bowl(trials.points);
    append_columns(trials.points, suggest(Region(), trials, Matrix(4, 0), 4, 1, round));
  }
  EXPECT_LT(examples::bowl(trials.points).minCoeff(), 1e-3);
}

TEST(Suggest, IsAFunctionOfItsArguments) {
  const Trials trials = bowl_trials(8);
  const Matrix batch = suggest_in_square(trials, 3);
  EXPECT_NE(suggest(Region(), trials, Matrix(2, 0), 3, 2, 0), batch);
  EXPECT_NE(suggest(Region(), trials, Matrix(2, 0), 3, 1, 1), batch);
  EXPECT_EQ(suggest_in_square(trials, 3), batch);
}

TEST(Suggest, IgnoresTheScaleAndOriginOfScores) {
  const auto [points, scores, shortfalls] = bowl_trials(12);
  const Matrix batch = suggest_in_square({points, scores}, 3);
  EXPECT_EQ(suggest_in_square({points, 1e-9 * scores}, 3), batch);
  EXPECT_EQ(suggest_in_square({points, 1e9 * scores}, 3), batch);
  EXPECT_EQ(suggest_in_square({points, scores.array() - 7}, 3), batch);
}

TEST(Suggest, CopesWithHistoriesThatSayNothing) {
  const Matrix centre = Matrix::Constant(2, 1, 0.5);
  for (const Trials& trials :
       {Trials{centre, Vector{{3.0}}}, Trials{centre.replicate(1, 30), Vector::Zero(30)},
        Trials{centre.replicate(1, 3), Vector{{1, 2, NAN}}},
        Trials{examples::points(2, 20, 1), Vector::Constant(20, 1e9)}}) {
    Matrix points = suggest_in_square(trials, 4);
    append_columns(points, trials.points.col(0));
    expect_apart_and_in_the_cube(points);
  }
}

TEST(Suggest, OneHugeScoreDoesNotHideTheMinimum) {
  Trials trials = bowl_trials(20);
  Eigen::Index worst = 0;
  trials.scores.maxCoeff(&worst);
  trials.scores[worst] = 1e15;
  EXPECT_LT(examples::bowl(suggest_in_square(trials, 1))[0], 0.01);
}

TEST(Suggest, KeepsAwayFromWhereTrialsFailed) {
  // The scores fall towards the left, but every trial left of 0.3 fails.
  Trials trials{examples::points(2, 32, 1)};
  trials.scores = trials.points.row(0);
  EXPECT_LT(suggest_in_square(trials, 1)(0, 0), 0.1);
  for (double& score : trials.scores) score = score < 0.3 ? NAN : score;
  EXPECT_GT(suggest_in_square(trials, 4).row(0).minCoeff(), 0.25);
}

TEST(Suggest, SaysSoWhenEveryTrialFailed) {
  const Trials trials{examples::points(2, 3, 1), Vector::Constant(3, NAN)};
  EXPECT_THAT([&] { suggest_in_square(trials, 1); },
              ::testing::ThrowsMessage<Error>(::testing::HasSubstr("one trial with a score")));
  EXPECT_TRUE(rank_by_posterior(Region(), trials).empty());
}

TEST(Suggest, PendingPointsCountAsTheStartOfTheBatch) {
  const Trials trials = bowl_trials(6);
  const Matrix batch = suggest_in_square(trials, 4);
  EXPECT_EQ(suggest_in_square(trials, 2, batch.leftCols(2)), batch.rightCols(2));
  EXPECT_GT((batch.col(0) - batch.col(1)).norm(), 0.02);
}

TEST(Suggest, NoTwoPointsCoincideEvenWhenTheBestIsACorner) {
  Trials trials{examples::points(2, 30, 1)};
  trials.scores = trials.points.colwise().sum();
  Matrix points = Matrix::Zero(2, 1);
  append_columns(points, suggest_in_square(trials, 32, points));
  expect_apart_and_in_the_cube(points);
}

TEST(RankByPosterior, SeesThroughALuckyScore) {
  Trials trials = bowl_trials(60);
  const Vector truth = trials.scores;
  trials.scores += 0.08 * examples::noise(60, 2);
  Eigen::Index lucky = 0;
  (truth.array() - 0.2).abs().minCoeff(&lucky);
  trials.scores[lucky] = trials.scores.minCoeff() - 0.01;
  EXPECT_LT(truth[rank_by_posterior(Region(), trials).front()], 0.05);
}

}  // namespace
}  // namespace shape::bayes
