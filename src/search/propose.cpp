#include "search/propose.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "bayes/sobol.hpp"
#include "bayes/suggest.hpp"

namespace shape::search {
namespace {

using bayes::Matrix;
using bayes::Vector;

Vector to_vector(std::span<const double> values) {
  return Eigen::Map<const Vector>(values.data(), std::ssize(values));
}

std::span<const double> to_span(const Vector& values) {
  return {values.data(), static_cast<size_t>(values.size())};
}

class SpaceRegion final : public bayes::Region {
 public:
  explicit SpaceRegion(const Space& space) : space_(space) {}

  Vector place(const Vector& unit) const override {
    return to_vector(space_.unit_point(space_.theta(to_span(unit))));
  }
  Vector features(const Vector& point) const override {
    return to_vector(space_.features(space_.ordered_theta(to_span(point))));
  }
  Vector pull_back(const Vector& unit, const Vector& gradient) const override {
    return to_vector(space_.pull_back(to_span(unit), to_span(gradient)));
  }

 private:
  const Space& space_;
};

Matrix to_points(const Space& space, std::span<const Theta> thetas) {
  Matrix points(space.dimension(), thetas.size());
  for (int i = 0; i < points.cols(); ++i) points.col(i) = to_vector(space.unit_point(thetas[i]));
  return points;
}

std::vector<Theta> to_thetas(const Space& space, const Matrix& units) {
  std::vector<Theta> thetas;
  for (const Vector unit : units.colwise()) thetas.push_back(space.theta(to_span(unit)));
  return thetas;
}

/// Which observations the process sees. Its time grows with the cube of their number, so of very
/// many it gets the best, and others evenly spaced in rank.
std::vector<size_t> modelled(std::span<const Observation> history) {
  constexpr size_t kMost = 1000;
  constexpr size_t kBest = kMost / 2;
  std::vector<size_t> indices(history.size());
  std::iota(indices.begin(), indices.end(), 0);
  if (indices.size() <= kMost) return indices;
  std::ranges::stable_sort(indices, {}, [&](size_t i) {
    const double score = history[i].score.value_or(NAN);
    return std::isfinite(score) ? score : INFINITY;
  });
  for (size_t i = kBest; i < kMost; ++i) {
    indices[i] = indices[kBest + (i - kBest) * (history.size() - kBest) / (kMost - kBest)];
  }
  indices.resize(kMost);
  std::ranges::sort(indices);
  return indices;
}

bayes::Trials to_trials(const Space& space, std::span<const Observation> history) {
  std::vector<Theta> thetas;
  std::vector<double> scores;
  std::vector<double> shortfalls;
  for (const size_t i : modelled(history)) {
    const Observation& observation = history[i];
    thetas.push_back(observation.theta);
    shortfalls.push_back(observation.shortfall);
    scores.push_back(observation.score.value_or(std::numeric_limits<double>::quiet_NaN()));
  }
  if (std::ranges::count(shortfalls, 0) == std::ssize(shortfalls)) shortfalls.clear();
  return {to_points(space, thetas), to_vector(scores), to_vector(shortfalls)};
}

}  // namespace

std::vector<Theta> sobol_candidates(const Space& space, int first, int count, uint32_t seed) {
  const RandomKey key{.seed = seed, .purpose = Purpose::sobol};
  return to_thetas(space, bayes::sobol_points(space.dimension(), first, count, key));
}

std::vector<Theta> opening(const Space& space, std::span<const std::string> starts, int count,
                           uint32_t seed) {
  std::vector<Theta> offered;
  for (const std::string& spec : starts) {
    offered.push_back(space.theta(to_span(bayes::nearest(SpaceRegion(space), space.dimension(),
                                                         to_vector(space.features_of(spec))))));
  }
  const int named = static_cast<int>(starts.size());
  std::ranges::copy(sobol_candidates(space, named, count, seed), std::back_inserter(offered));

  // A warm start may bring the same starts again and, with the same seed, the same Sobol points.
  constexpr double kAlike = 0.02;
  std::vector<Theta> points;
  for (int i = 0; i < std::ssize(offered); ++i) {
    const Vector own = to_vector(space.features(offered[i]));
    const auto is_alike = [&](const Theta& start) {
      return (to_vector(space.features(start)) - own).norm() < kAlike;
    };
    const bool is_spare = i - std::ssize(points) < named;
    if (is_spare && std::ranges::any_of(std::span(offered).first(std::min(i, named)), is_alike))
      continue;
    points.push_back(offered[i]);
  }
  points.resize(count);
  return points;
}

std::vector<Theta> propose(const Space& space, std::span<const Observation> history,
                           std::span<const Theta> pending, int count, uint32_t seed,
                           uint32_t round) {
  return to_thetas(space, bayes::suggest(SpaceRegion(space), to_trials(space, history),
                                         to_points(space, pending), count, seed, round));
}

std::vector<size_t> rank_by_posterior(const Space& space, std::span<const Observation> history,
                                      double optimism) {
  const std::vector<size_t> indices = modelled(history);
  std::vector<size_t> ranking =
      bayes::rank_by_posterior(SpaceRegion(space), to_trials(space, history), optimism);
  for (size_t& index : ranking) index = indices[index];
  return ranking;
}

}  // namespace shape::search
