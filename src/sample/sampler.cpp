#include "sample/sampler.hpp"

#include <cmath>

#include "ops/elementwise.hpp"
#include "process/step.hpp"

namespace shape::sample {
namespace {

using process::Step;

constexpr int kLangevinSteps = 5;

/// Heun's correction grows as 1 / kept. Beyond this, as at the end of a cosine ladder, it would
/// only magnify the denoiser's errors.
constexpr double kLeastKeptForHeun = 0.05;

/// One batch on its way down the levels. Each sampler is a way to take a step.
class Descent {
 public:
  Descent(const device::Device& device, const Denoiser& denoise, const Plan& plan, int first,
          at::IntArrayRef shape)
      : device_(device), denoise_(denoise), plan_(plan), first_(first), shape_(shape) {}

  at::Tensor run() {
    static constexpr std::array kSteps = {&Descent::ancestral, &Descent::ddim, &Descent::heun,
                                          &Descent::langevin, &Descent::dpm_solver};
    // DDPM starts from unit noise, which is this once the signal's scale is taken out.
    at::Tensor x = noise().mul_(std::hypot(1, plan_.sigmas.front()));
    for (size_t i = 1; i < plan_.sigmas.size(); ++i) {
      x = (this->*kSteps[int(plan_.sampler)])(x, {plan_.sigmas[i - 1], plan_.sigmas[i]});
    }
    return denoise_(x, plan_.sigmas.back()).clean;
  }

 private:
  at::Tensor noise() {
    return ops::normal(device_, {plan_.seed, Purpose::sampling, draws_++, first_}, shape_);
  }

  at::Tensor ancestral(const at::Tensor& x, Step step) {
    const Guess guess = denoise_(x, step.from);
    const at::Tensor mean = guess.clean.lerp(x, step.kept() * step.kept());
    const double small = std::sqrt(step.small_variance());
    const double large = std::sqrt(step.large_variance());
    if (plan_.variance != Variance::learned) {
      return mean.add_(noise(), plan_.variance == Variance::small ? small : large);
    }
    const at::Tensor factor = guess.variance.add(1).mul_(std::log(large / small) / 2).exp_();
    return mean.addcmul_(noise(), factor, small);
  }

  at::Tensor ddim(const at::Tensor& x, Step step) {
    return denoise_(x, step.from).clean.lerp(x, step.kept());
  }

  /// Karras et al. (2022), algorithm 1: Euler's step, and then the mean of its two ends' slopes.
  at::Tensor heun(const at::Tensor& x, Step step) {
    const at::Tensor clean = denoise_(x, step.from).clean;
    at::Tensor euler = clean.lerp(x, step.kept());
    if (step.kept() < kLeastKeptForHeun) return euler;
    return euler.add(denoise_(euler, step.to).clean.sub(clean), (1 / step.kept() - 1) / 2);
  }

  /// Song and Ermon (2019), algorithm 1, with the score (D − x) / σ².
  at::Tensor langevin(const at::Tensor& start, Step step) {
    const double rate = langevin_rate(1 / step.kept());
    at::Tensor x = start;
    for (int i = 0; i < kLangevinSteps; ++i) {
      x = x.lerp(denoise_(x, step.to).clean, rate).add_(noise(), step.to * std::sqrt(2 * rate));
    }
    return x;
  }

  /// Lu et al. (2022), algorithm 2: DDIM, with the guess carried on to the middle of the step.
  at::Tensor dpm_solver(const at::Tensor& x, Step step) {
    const at::Tensor clean = denoise_(x, step.from).clean;
    const double length = -std::log(step.kept());
    const at::Tensor ahead =
        last_clean_.defined() ? clean.lerp(last_clean_, -length / last_length_ / 2) : clean;
    last_clean_ = clean;
    last_length_ = length;
    return ahead.lerp(x, step.kept());
  }

  const device::Device& device_;
  const Denoiser& denoise_;
  const Plan& plan_;
  uint32_t first_;
  at::IntArrayRef shape_;
  uint32_t draws_ = 0;
  at::Tensor last_clean_;
  double last_length_ = 0;
};

}  // namespace

Plan Plan::of(const process::Method& method, const SampleSettings& settings, uint32_t seed) {
  int levels = std::min(settings.steps, method.ladder.size());
  if (settings.sampler == Sampler::langevin) levels = (levels - 1) / kLangevinSteps + 1;
  return {method.sampling_levels(levels), settings.sampler, settings.variance, seed};
}

int Plan::calls() const {
  const int each = sampler == Sampler::langevin ? kLangevinSteps : sampler == Sampler::heun ? 2 : 1;
  return each * (static_cast<int>(sigmas.size()) - 1) + 1;
}

at::Tensor generate(const device::Device& device, const Denoiser& denoise, const Plan& plan,
                    int first, at::IntArrayRef shape) {
  return Descent(device, denoise, plan, first, shape).run();
}

double langevin_rate(double ratio) {
  // Where the data are one point, the variance that the steps leave, over σ². It should be 1.
  const auto variance = [ratio](double rate) {
    const double settled = 1 / (1 - rate / 2);
    return std::pow(1 - rate, 2 * kLangevinSteps) * (ratio * ratio - settled) + settled;
  };
  double best = 1;
  for (int i = 1; i < 200; ++i) {
    if (const double rate = std::pow(0.97, i); variance(rate) < variance(best)) best = rate;
  }
  return best;
}

}  // namespace shape::sample
