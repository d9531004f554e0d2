#include <algorithm>
#include <cmath>
#include <numbers>

#include <boost/math/special_functions/beta.hpp>

#include "base/betas.hpp"
#include "process/method.hpp"
#include "process/named.hpp"
#include "process/schedule.hpp"

// docs/methods.md has the formulas' sources.
namespace shape::process {
namespace {

/// Of the draws, for the sampling ladder's rungs beyond each end of the schedule.
constexpr double kShareOfEachTail = 0.01;

Scaling scale_for(Prediction prediction, double data, const Ladder& ladder, double sigma) {
  const Scaling ddpm = predict_noise(ladder, sigma);
  switch (prediction) {
    case Prediction::epsilon:
      break;
    case Prediction::v:
      return {ddpm.in, ddpm.in * ddpm.in, -sigma * ddpm.in, ddpm.condition};
    case Prediction::x0:
      return {ddpm.in, 0, 1, ddpm.condition};
    case Prediction::edm: {
      const double in = 1 / std::hypot(data, sigma);
      return {in, data * data * in * in, sigma * data * in, std::log(sigma) / 4};
    }
    case Prediction::score:
      return {1, 1, sigma, std::log(sigma)};
    case Prediction::flow: {
      const double time = sigma / (1 + sigma);
      return {1 / (1 + sigma), 1 / (1 + sigma), -time, 1000 * time};
    }
  }
  return ddpm;
}

/// The chance of a time up to t, from the clean end.
using Cumulative = double (*)(double t, const Values&);

double uniform(double t, const Values& /*none*/) { return t; }
double beta(double t, const Values& shape) { return boost::math::ibeta(shape[0], shape[1], t); }
double logit_normal(double t, const Values& values) {
  return std::erfc((values[0] - std::log(t / (1 - t))) / values[1] / std::numbers::sqrt2) / 2;
}

std::vector<Draw> draws_along(const Ladder& schedule, const std::string& draw) {
  static const std::vector<Named<Cumulative>> all = {
      {"uniform", {}, uniform},
      {"beta", {{"α", kUsualAlpha, 0.01, 100}, {"β", 1, 0.01, 100}}, beta},
      {"logit-normal", {{"the mean", 0, -10, 10}, {"the deviation", 1, 0.01, 10}}, logit_normal},
      {"adaptive", {}, uniform},
  };
  const auto [cumulative, values] = choose("diffusion.draw", draw, all);
  std::vector<Draw> draws = uniform_timesteps(schedule);
  const double count = schedule.size();
  for (int i = 0; i < schedule.size(); ++i) {
    draws[i].frequency = cumulative((i + 1) / count, values) - cumulative(i / count, values);
  }
  return draws;
}

/// A sampler must not meet levels that training never drew.
std::vector<Draw> with_tails(std::vector<Draw> draws, const Ladder& ladder) {
  const auto tail = [&](const auto& is_beyond) {
    std::vector<Draw> rungs = uniform_timesteps(ladder);
    std::erase_if(rungs, [&](const Draw& rung) { return !is_beyond(rung.sigma); });
    for (Draw& rung : rungs) {
      rung.frequency = std::min(kShareOfEachTail / rungs.size(), 1.0 / ladder.size());
    }
    return rungs;
  };
  const auto clean = tail([&](double sigma) { return sigma < draws.front().sigma; });
  const auto noisy = tail([&](double sigma) { return sigma > draws.back().sigma; });
  draws.insert(draws.begin(), clean.begin(), clean.end());
  draws.insert(draws.end(), noisy.begin(), noisy.end());
  return draws;
}

/// The factor on the error in the noise; null leaves the network's own error as it is.
using NoiseWeight = double (*)(double snr, const Values&);

double min_snr(double snr, const Values& gamma) { return std::min(gamma[0] / snr, 1.0); }
double p2(double snr, const Values& values) { return std::pow(values[0] + snr, -values[1]); }
double sigmoid(double snr, const Values& bias) { return 1 / (1 + snr * std::exp(-bias[0])); }

LossWeight weight_named(const std::string& name) {
  static const std::vector<Named<NoiseWeight>> all = {
      {"none", {}, nullptr},
      {"min-snr", {{"γ", 5, 1e-3, 1e3}}, min_snr},
      {"p2", {{"k", 1, 1e-3, 1e3}, {"γ", 1, 0, 10}}, p2},
      {"sigmoid", {{"the bias", kUsualBias, -20, 20}}, sigmoid},
  };
  const auto chosen = choose("diffusion.weight", name, all);
  if (chosen.first == nullptr) return unit_weight;
  return [chosen](double sigma, const Scaling& scaling) {
    return chosen.first(1 / (sigma * sigma), chosen.second) * as_noise_error(sigma, scaling);
  };
}

Spacing along_curve(std::string name) {
  return [name = std::move(name)](const Ladder& ladder, int steps) {
    steps = std::min(steps, ladder.size());
    return timestep_spacing(steps == 1 ? ladder : make_ladder(name, steps), steps);
  };
}

void require_signal(std::string_view spec, const Ladder& ladder, Prediction prediction) {
  if (!ladder.ends_without_signal()) return;
  if (prediction != Prediction::epsilon && prediction != Prediction::score) return;
  throw InputError(
      "'{}' ends at zero SNR, where the noise says nothing of the image, so diffusion.prediction "
      "cannot be {}. Add +v-prediction to the schedule, or set diffusion.prediction to v",
      short_name(spec), kPredictionNames[int(prediction)]);
}

}  // namespace

Method make_method(std::string_view spec, const Settings& settings, double data_deviation) {
  const DiffusionSettings& diffusion = settings.diffusion;
  const auto make = [&](std::string_view name) {
    Schedule schedule = make_schedule(name, settings.timesteps, settings.data.spectrum);
    require_signal(name, schedule.ladder, diffusion.prediction);
    return schedule;
  };
  const Schedule training = make(spec);
  const std::string ladder(!diffusion.ladder.empty()                  ? diffusion.ladder
                           : training.kind == Schedule::Kind::density ? kLadderOfDensities
                                                                      : spec);
  if (betas_format(diffusion.ladder) != BetasFormat::none) {
    throw InputError("diffusion.ladder takes a named schedule or a spline, not a file");
  }
  const Schedule sampling = ladder == spec ? training : make(ladder);
  if (sampling.kind == Schedule::Kind::density) {
    throw InputError("diffusion.ladder is {}, a density for training that does not reach noise",
                     ladder);
  }
  return {
      .ladder = sampling.ladder,
      .distribution = std::bind_front(with_tails, draws_along(training.ladder, diffusion.draw)),
      .preconditioner = std::bind_front(scale_for, diffusion.prediction, data_deviation),
      .weight = weight_named(diffusion.weight),
      .spacing = sampling.kind == Schedule::Kind::curve ? along_curve(ladder) : timestep_spacing,
      .adapts = diffusion.draw == "adaptive"};
}

}  // namespace shape::process
