#include "process/named_schedules.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include <boost/math/special_functions/erf.hpp>

#include "process/spline.hpp"

namespace shape::process {
namespace {

using std::numbers::pi;

/// Where in [0, 1] timestep i of T lies.
using Placing = double (*)(int i, int timesteps);
double end_to_end(int i, int timesteps) { return i / (timesteps - 1.0); }
double after_each_step(int i, int timesteps) { return (i + 1.0) / timesteps; }
double midpoints(int i, int timesteps) { return (i + 0.5) / timesteps; }

std::vector<double> tabulate(int timesteps, Placing place, const auto& function) {
  std::vector<double> values(timesteps);
  for (int i = 0; i < timesteps; ++i) values[i] = function(place(i, timesteps));
  return values;
}

Ladder of_log_snr(int timesteps, Placing place, const auto& log_snr) {
  return Ladder::of_log_snr(tabulate(timesteps, place, log_snr));
}

/// For an ᾱ(t) that falls to zero. The cap on β keeps some signal in the last step.
Ladder of_alpha_bar(int timesteps, const auto& alpha_bar) {
  std::vector<double> betas(timesteps);
  for (int i = 0; i < timesteps; ++i) {
    betas[i] =
        std::min(1 - alpha_bar((i + 1.0) / timesteps) / alpha_bar(double(i) / timesteps), 0.999);
  }
  return Ladder(std::move(betas));
}

double logistic(double x) { return 1 / (1 + std::exp(-x)); }
double log_snr_of_signal(double signal) { return -std::log(1 / (signal * signal) - 1); }

Ladder linear(int timesteps, const Values& ends) { return Ladder(spline_betas(ends, timesteps)); }

Ladder scaled_linear(int timesteps, const Values& ends) {
  return Ladder(tabulate(timesteps, end_to_end, [&](double t) {
    return std::pow(std::lerp(std::sqrt(ends[0]), std::sqrt(ends[1]), t), 2);
  }));
}

Ladder sigmoid_beta(int timesteps, const Values& ends) {
  return Ladder(tabulate(timesteps, end_to_end, [&](double t) {
    return std::lerp(ends[0], ends[1], logistic(12 * t - 6));
  }));
}

Ladder cosine(int timesteps, const Values& /*none*/) {
  constexpr double kOffset = 0.008;
  return of_alpha_bar(timesteps, [](double t) {
    return std::pow(std::cos((t + kOffset) / (1 + kOffset) * pi / 2), 2);
  });
}

Ladder shifted_cosine(int timesteps, const Values& ratio) {
  const Ladder plain = cosine(timesteps, {});
  std::vector<double> log_snr(timesteps);
  for (int i = 0; i < timesteps; ++i) log_snr[i] = plain.log_snr(i) + 2 * std::log(ratio[0]);
  return Ladder::of_log_snr(log_snr);
}

Ladder sigmoid(int timesteps, const Values& values) {
  const auto rise = [&](double t) {
    return logistic(std::lerp(values[0], values[1], t) / values[2]);
  };
  return of_alpha_bar(timesteps, [&](double t) { return rise(1) - rise(t); });
}

Ladder uniform_log_snr(int timesteps, const Values& ends) {
  return of_log_snr(timesteps, end_to_end,
                    [&](double t) { return std::lerp(ends[0], ends[1], t); });
}

Ladder zero_snr(int timesteps, const Values& ends) {
  const Ladder plain = linear(timesteps, ends);
  const auto signal = [&](int i) { return std::sqrt(plain.alpha_bar(i)); };
  const double last = signal(timesteps - 1);
  std::vector<double> log_snr(timesteps);
  for (int i = 0; i < timesteps; ++i) {
    log_snr[i] = log_snr_of_signal((signal(i) - last) / (signal(0) - last) * signal(0));
  }
  return Ladder::of_log_snr(log_snr);
}

/// Principal variances that fall as a power of their rank, from `largest`, and sum to `total`.
/// Each entry is a variance and how many ranks it stands for.
std::vector<std::pair<double, double>> power_law(double largest, double total, double dimensions) {
  std::vector<std::pair<double, double>> bands;
  double low = 0;
  double high = 20;
  for (int halving = 0; halving < 50; ++halving) {
    const double exponent = (low + high) / 2;
    bands.clear();
    double sum = 0;
    for (int64_t rank = 1, ranks = 1; rank <= dimensions; rank += ranks) {
      ranks = std::min<int64_t>(rank / 50 + 1, dimensions - rank + 1);
      bands.emplace_back(largest * std::pow(rank + (ranks - 1) / 2.0, -exponent), ranks);
      sum += bands.back().first * ranks;
    }
    (sum > total ? low : high) = exponent;
  }
  return bands;
}

/// Timesteps lie evenly along the path of the best guess at x₀, for Gaussian data. Between two
/// levels that guess moves, in mean square, by as much as its error grows.
Ladder constant_rate(int timesteps, const Values& spectrum) {
  const auto bands = power_law(spectrum[0], spectrum[1], spectrum[2]);
  constexpr int kPoints = 4096;
  // Even in angle, to resolve both ends.
  const auto signal = [](double point) { return std::cos(point / kPoints * pi / 2); };
  const auto error = [&](double kept) {
    double sum = 0;
    for (const auto& [variance, ranks] : bands) {
      sum += ranks * variance * (1 - kept * kept) / (variance * kept * kept + 1 - kept * kept);
    }
    return sum;
  };
  std::vector<double> length = {0};
  for (int i = 1; i <= kPoints; ++i) {
    const double growth = std::max(error(signal(i)) - error(signal(i - 1)), 1e-300);
    length.push_back(length.back() + std::sqrt(growth * (signal(i - 1) - signal(i))));
  }
  return of_alpha_bar(timesteps, [&](double t) {
    const double wanted = t * length.back();
    const auto after = std::upper_bound(length.begin(), length.end() - 1, wanted);
    const double point = after - length.begin() - (*after - wanted) / (*after - after[-1]);
    return std::pow(signal(point), 2);
  });
}

Ladder laplace(int timesteps, const Values& values) {
  return of_log_snr(timesteps, midpoints, [&](double t) {
    return values[0] + std::copysign(values[1] * std::log1p(-std::abs(1 - 2 * t)), 0.5 - t);
  });
}

/// Its tails are so heavy that they must be cut.
Ladder cauchy(int timesteps, const Values& values) {
  constexpr double kFarthest = 15;
  const auto angle = [&](double log_snr) { return std::atan((log_snr - values[0]) / values[1]); };
  return of_log_snr(timesteps, midpoints, [&](double t) {
    return values[0] + values[1] * std::tan(std::lerp(angle(kFarthest), angle(-kFarthest), t));
  });
}

Ladder log_normal(int timesteps, const Values& values) {
  return of_log_snr(timesteps, midpoints, [&](double t) {
    return -2 * (values[0] + values[1] * std::numbers::sqrt2 * boost::math::erf_inv(2 * t - 1));
  });
}

Ladder karras(int timesteps, const Values& values) {
  const double rho = values[2];
  return of_log_snr(timesteps, end_to_end, [&](double t) {
    return -2 * rho *
           std::log(std::lerp(std::pow(values[0], 1 / rho), std::pow(values[1], 1 / rho), t));
  });
}

Ladder geometric(int timesteps, const Values& sigmas) {
  return uniform_log_snr(timesteps, {-2 * std::log(sigmas[0]), -2 * std::log(sigmas[1])});
}

Ladder flow(int timesteps, const Values& /*none*/) {
  return of_log_snr(timesteps, after_each_step, [](double t) { return 2 * std::log(1 / t - 1); });
}

}  // namespace

const std::vector<Named<ScheduleFormula>>& named_schedules() {
  using enum Schedule::Kind;
  const auto betas = [](double first, double last) {
    return std::vector<Parameter>{{"the first β", first, 1e-12, 0.999},
                                  {"the last β", last, 1e-12, 0.999}};
  };
  // clang-format off
  static const std::vector<Named<ScheduleFormula>> all = {
      {"cosine", {}, {cosine}},
      {"linear", betas(1e-4, 0.02), {linear}},
      {"scaled-linear", betas(0.00085, 0.012), {scaled_linear}},
      {"sigmoid-beta", betas(1e-4, 0.02), {sigmoid_beta}},
      {"zero-snr", betas(1e-4, 0.02), {zero_snr}},
      {"sigmoid", {{"the start", -3, -10, 10}, {"the end", 3, -10, 10}, {"τ", 1, 0.1, 100}}, {sigmoid}},
      {"shifted-cosine", {{"the ratio of sizes", 0.5, 0.01, 100}}, {shifted_cosine}},
      {"uniform-log-snr", {{"the highest", 10, -20, 20}, {"the lowest", -10, -20, 20}}, {uniform_log_snr}},
      // The defaults are CIFAR-10's.
      {kConstantRate, {{"the largest principal variance", 222, 1e-6, 1e12}, {"the total variance", 762, 1e-6, 1e12}, {"the dimension", 3072, 1, 1e12}}, {constant_rate}},
      {"laplace", {{"μ", 0, -10, 10}, {"b", 0.5, 0.01, 3}}, {laplace, density}},
      {"cauchy", {{"μ", 0, -10, 10}, {"γ", 0.5, 0.01, 100}}, {cauchy, density}},
      {"log-normal", {{"the mean of ln σ", -1.2, -5, 5}, {"its deviation", 1.2, 0.01, 3}}, {log_normal, density}},
      {"karras", {{"the lowest σ", 0.002, 1e-5, 1e4}, {"the highest σ", 80, 1e-5, 1e4}, {"ρ", 7, 1, 100}}, {karras, curve}},
      {"geometric", {{"the lowest σ", 0.02, 1e-5, 1e4}, {"the highest σ", 100, 1e-5, 1e4}}, {geometric, curve}},
      {"flow", {}, {flow}},
  };
  // clang-format on
  return all;
}

}  // namespace shape::process
