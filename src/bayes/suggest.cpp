#include "bayes/suggest.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "bayes/descent.hpp"
#include "bayes/fit.hpp"
#include "bayes/q_log_ei.hpp"
#include "bayes/sobol.hpp"
#include "bayes/warp.hpp"

namespace shape::bayes {
namespace {

constexpr int kDraws = 128;
constexpr int kSpreadSamples = 384;
constexpr int kNearbySamples = 128;
constexpr int kStarts = 10;

/// Among many trials, steps are costly; after the first few, only the leading climbs go on.
constexpr int kManyTrials = 200;
constexpr int kStepsForAll = 8;
constexpr size_t kLeaders = 4;

/// Points whose features are closer than this count as the same trial.
constexpr double kLeastSeparation = 1e-3;

/// In log gain: a climb ends when a step adds less than 0.1%.
constexpr double kClimbTolerance = 1e-3;

/// The range of the shortfall as a feature. It is short, as early scores mostly agree with late.
constexpr double kShortfallSpan = 0.25;

/// Keeps apart the random numbers that one round draws for different ends.
enum Use : uint32_t { draws, spread, nearby };

std::vector<size_t> ascending_order(const Vector& values) {
  std::vector<size_t> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t i) { return values[i]; });
  return order;
}

RandomKey key_for(Use use, RandomKey key) {
  key.layer = use;
  return key;
}

/// Where climbs may start: all over the region, and round the best trials, where the peaks of the
/// acquisition grow too narrow for a spread of points to hit.
Matrix raw_samples(const Region& region, const Matrix& points,
                   const std::vector<size_t>& best_first, RandomKey key) {
  constexpr size_t kCentres = 4;
  constexpr double kRadii[] = {0.01, 0.04, 0.16};
  const int dimension = static_cast<int>(points.rows());
  Matrix near = sobol_normals(dimension, kNearbySamples, key_for(nearby, key));
  for (int i = 0; i < kNearbySamples; ++i) {
    const size_t centre = best_first[i % std::min(kCentres, best_first.size())];
    near.col(i) = points.col(centre) + kRadii[i % std::size(kRadii)] * near.col(i);
  }
  Matrix samples = sobol_points(dimension, 0, kSpreadSamples, key_for(spread, key));
  append_columns(samples, near.cwiseMax(0).cwiseMin(1));
  for (int i = 0; i < samples.cols(); ++i) samples.col(i) = region.place(samples.col(i));
  return samples;
}

Matrix features_of(const Region& region, const Matrix& points) {
  Matrix features(region.features(Vector::Zero(points.rows())).size(), points.cols());
  for (int i = 0; i < points.cols(); ++i) features.col(i) = region.features(points.col(i));
  return features;
}

/// A region with one more feature, the shortfall, which is 0 wherever a point is asked about.
class AtTheEnd final : public Region {
 public:
  explicit AtTheEnd(const Region& region) : region_(region) {}

  Vector place(const Vector& unit) const override { return region_.place(unit); }
  Vector features(const Vector& point) const override {
    const Vector own = region_.features(point);
    return (Vector(own.size() + 1) << own, 0).finished();
  }
  Vector pull_back(const Vector& unit, const Vector& gradient) const override {
    return region_.pull_back(unit, gradient.head(gradient.size() - 1));
  }

 private:
  const Region& region_;
};

struct Surrogate {
  GaussianProcess process;
  Vector means;  ///< of each trial's score at the end
};

Surrogate fit_surrogate(const Matrix& features, const Trials& trials) {
  const bool has_shortfalls = trials.shortfalls.size() > 0;
  Matrix observed = features;
  if (has_shortfalls) observed.bottomRows(1) = kShortfallSpan * trials.shortfalls.transpose();
  GaussianProcess process = fit_process(observed, warp_scores(trials.scores));
  Vector means = has_shortfalls ? process.at(features).mean : process.fitted_values();
  return {std::move(process), std::move(means)};
}

Vector placed_features(const Region& region, const Vector& unit) {
  return region.features(region.place(unit));
}

bool is_clear_of(const Matrix& taken, const Vector& point) {
  return (taken.colwise() - point).colwise().norm().minCoeff() >= kLeastSeparation;
}

Descent::Options in_the_cube(Eigen::Index dimension, double tolerance) {
  return {.lower = Vector::Zero(dimension),
          .upper = Vector::Ones(dimension),
          .first_step = 0.1,
          .longest_step = 1,
          .tolerance = tolerance};
}

/// The climbs go in step, because the process is far cheaper to ask about many points at once.
std::vector<Descent> climb(const QLogEi& acquisition, const Region& region, const Matrix& starts,
                           size_t leaders) {
  const Descent::Options options = in_the_cube(starts.rows(), kClimbTolerance);
  std::vector<Descent> climbs;
  for (const Vector start : starts.colwise()) climbs.emplace_back(start, options);
  std::vector<size_t> going(climbs.size());
  std::iota(going.begin(), going.end(), 0);

  Vector lowest(climbs.size());
  for (int step = 1; !going.empty(); ++step) {
    Matrix points(starts.rows(), going.size());
    for (int i = 0; i < points.cols(); ++i) points.col(i) = region.place(climbs[going[i]].next());
    Matrix gradients;
    const Vector gains = acquisition.log_gains(features_of(region, points), gradients);
    for (int i = 0; i < points.cols(); ++i) {
      Descent& climb = climbs[going[i]];
      climb.tell(-gains[i], -region.pull_back(climb.next(), gradients.col(i)));
      lowest[going[i]] = climb.lowest().value;
    }
    going = ascending_order(lowest);
    if (step >= kStepsForAll) going.resize(std::min(going.size(), leaders));
    std::erase_if(going, [&](size_t i) { return climbs[i].finished(); });
  }
  return climbs;
}

/// The best point found that is clear of `taken`; any point if the region has no room left.
Vector maximise(const QLogEi& acquisition, const Region& region, const Matrix& raw,
                const Posterior& at_raw, const Matrix& taken) {
  const Vector raw_loss = -acquisition.log_gains(at_raw);
  std::vector<size_t> starts;
  for (const size_t i : ascending_order(raw_loss)) {
    if (is_clear_of(taken, at_raw.points.col(i))) starts.push_back(i);
    if (starts.size() == kStarts) break;
  }
  if (starts.empty()) return raw.col(0);

  const size_t leaders = taken.cols() > kManyTrials ? kLeaders : kStarts;
  Minimum best{raw.col(starts[0]), raw_loss[starts[0]]};
  for (const Descent& ended :
       climb(acquisition, region, raw(Eigen::indexing::all, starts), leaders)) {
    const Minimum& found = ended.lowest();
    if (found.value < best.value && is_clear_of(taken, placed_features(region, found.point))) {
      best = found;
    }
  }
  return best.point;
}

}  // namespace

// The batch is built greedily, each point pending for the next. Expected improvement is submodular,
// so little is lost, and q searches in d dimensions cost far less than one in q·d.
Matrix suggest(const Region& plain, const Trials& trials, const Matrix& pending, int count,
               uint32_t seed, uint32_t round) {
  const AtTheEnd at_the_end(plain);
  const Region& region = trials.shortfalls.size() > 0 ? at_the_end : plain;
  Matrix taken = features_of(region, trials.points);
  const auto [process, fitted] = fit_surrogate(taken, trials);
  const RandomKey key{.seed = seed, .purpose = Purpose::acquisition, .step = round};
  const Matrix raw = raw_samples(region, trials.points, ascending_order(fitted), key);
  const Posterior at_raw = process.at(features_of(region, raw));

  // The incumbent is the best posterior mean, since the best score may have been luck.
  const int batch_size = std::max(1, static_cast<int>(pending.cols()) + count);
  QLogEi acquisition(process, fitted.minCoeff(),
                     sobol_normals(batch_size, kDraws, key_for(draws, key)).transpose());
  const auto take = [&](const Vector& features) {
    acquisition.add_pending(features);
    append_columns(taken, features);
  };

  for (int i = 0; i < pending.cols(); ++i) take(region.features(pending.col(i)));
  Matrix batch(trials.points.rows(), count);
  for (int i = 0; i < count; ++i) {
    batch.col(i) = maximise(acquisition, region, raw, at_raw, taken);
    take(placed_features(region, batch.col(i)));
  }
  return batch;
}

// Parts of the cube may be flat, as where a constraint binds, so there are several descents.
Vector nearest(const Region& region, int dimension, const Vector& features) {
  constexpr int kDescents = 8;
  Minimum best{Vector(), INFINITY};
  const Matrix starts = sobol_points(dimension, 0, kDescents, {.purpose = Purpose::sobol});
  for (const Vector start : starts.colwise()) {
    Descent descent(start, in_the_cube(dimension, 1e-12));
    while (!descent.finished()) {
      const Vector miss = placed_features(region, descent.next()) - features;
      descent.tell(miss.squaredNorm() / 2, region.pull_back(descent.next(), miss));
    }
    if (descent.lowest().value < best.value) best = descent.lowest();
  }
  return best.point;
}

// Failures are left out: a crash says nothing about the score of the trial next to it.
std::vector<size_t> rank_by_posterior(const Region& region, const Trials& trials, double optimism) {
  std::vector<size_t> scored;
  for (int i = 0; i < trials.scores.size(); ++i) {
    if (std::isfinite(trials.scores[i])) scored.push_back(i);
  }
  if (scored.empty()) return {};
  Trials kept{trials.points(Eigen::indexing::all, scored), trials.scores(scored)};
  if (trials.shortfalls.size() > 0) kept.shortfalls = trials.shortfalls(scored);
  const Matrix features = kept.shortfalls.size() > 0 ? features_of(AtTheEnd(region), kept.points)
                                                     : features_of(region, kept.points);
  auto [process, hopes] = fit_surrogate(features, kept);
  if (optimism > 0) hopes -= optimism * process.at(features).variance.cwiseMax(0).cwiseSqrt();
  std::vector<size_t> ranking = ascending_order(hopes);
  for (size_t& index : ranking) index = scored[index];
  return ranking;
}

}  // namespace shape::bayes
