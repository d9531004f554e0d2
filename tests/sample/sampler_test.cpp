#include "sample/sampler.hpp"

#include <ATen/ops/cat.h>
#include <ATen/ops/full_like.h>
#include <ATen/ops/tensor.h>
#include <gtest/gtest.h>

#include "base/error.hpp"
#include "base/spec.hpp"
#include "process/schedule.hpp"
#include "process/step.hpp"
#include "sample/model.hpp"
#include "support/devices.hpp"

namespace shape::sample {
namespace {

constexpr double kMean = 0.3;
constexpr double kDeviation = 0.5;

/// The posterior mean for data from N(kMean, kDeviation²).
at::Tensor exact_denoiser(const at::Tensor& x, double sigma) {
  const double variance = kDeviation * kDeviation;
  return x.sub(kMean).mul(variance / (variance + sigma * sigma)).add(kMean);
}

Plan plan(const char* schedule, int steps, Sampler sampler, Variance variance = Variance::small) {
  return {process::timestep_spacing(process::make_ladder(schedule, 1000), steps), sampler,
          variance};
}

TEST(Sampler, RecoversAGaussianFromItsExactDenoiser) {
  for (const char* schedule : {"linear", "cosine", "spline:1e-5,1e-5,1e-4,0.01,0.05"}) {
    for (const Plan& p : {plan(schedule, 1000, Sampler::ancestral),
                          plan(schedule, 777, Sampler::ancestral, Variance::large),
                          plan(schedule, 333, Sampler::ddim)}) {
      const at::Tensor x = generate({}, exact_denoiser, p, 0, {16, 1, 32, 32});
      EXPECT_NEAR(x.mean().item<double>(), kMean, 0.015) << schedule;
      EXPECT_NEAR(x.std().item<double>(), kDeviation, 0.013) << schedule;
    }
  }
}

TEST(Sampler, DdimFollowsTheProbabilityFlow) {
  // For Gaussian data the flow keeps each point's distance from the mean, in deviations.
  const Plan p = plan("linear", 1000, Sampler::ddim);
  at::Tensor start;
  const auto watch = [&](const at::Tensor& x, double sigma) {
    if (!start.defined()) start = x;
    return exact_denoiser(x, sigma);
  };
  const at::Tensor end = generate({}, watch, p, 0, {1, 1, 8, 8});
  const double shrink = kDeviation / std::hypot(kDeviation, p.sigmas.front());
  EXPECT_LT(testing::relative_error(end, start.sub(kMean).mul(shrink).add(kMean)), 5e-3);
}

/// The network that a method's training would end with, on data from N(kMean + label, kDeviation²).
/// It knows only the table of levels that the trainer sees. No label is taken as −1.
class IdealNetwork final : public nets::Backbone {
 public:
  explicit IdealNetwork(const process::Method& method) : levels_(method.levels()) {}

  const nets::Layout& layout() const override { return layout_; }

  at::Tensor forward(nets::Pass& pass, const at::Tensor& x,
                     const at::Tensor& condition) const override {
    const float told = condition.item<float>();
    const process::Level level = std::ranges::min(
        levels_, {}, [&](const process::Level& one) { return std::abs(one.condition - told); });
    const at::Tensor label =
        pass.labels.defined() ? pass.labels.masked_fill(pass.labels.eq(2), -1) : at::tensor({0});
    const at::Tensor mean = label.add(kMean).view({-1, 1, 1, 1});
    const double signal = level.input_signal * kDeviation;
    const double spread = signal * signal + double{level.input_noise} * level.input_noise;
    const double covariance =
        signal * kDeviation * level.target_signal + double{level.input_noise} * level.target_noise;
    return x.sub(mean, level.input_signal).mul(covariance / spread).add(mean, level.target_signal);
  }

 private:
  nets::Layout layout_;
  std::vector<process::Level> levels_;
};

at::Tensor draw_ideally(const std::string& spec, const at::Tensor& labels = {},
                        double guidance = 1) {
  const Settings settings = with_method({.data = {.labels = true}}, spec);
  const process::Method method = process::make_method(spec, settings);
  const IdealNetwork network(method);
  const device::Device device;
  const Model model(device, network, method, at::tensor({0.F}),
                    {.is_pictures = false, .classes = 2});
  SampleSettings sampling = settings.sample;
  sampling.variance = Variance::small;
  return generate(device, model.replaying_denoisers(guidance)(labels),
                  Plan::of(method, sampling, 0), 0, {2, 1, 48, 48});
}

TEST(Method, EveryPresetRecoversAGaussianFromTheNetworkThatItsLossAsksFor) {
  for (const std::string& preset : preset_names()) {
    // Few steps have an error of their own, whose order is tested below.
    const bool is_for_few = with_method({.data = {.labels = true}}, preset).sample.steps < 1000;
    const at::Tensor x = draw_ideally(preset + (is_for_few ? "+sample.steps=200" : ""));
    EXPECT_NEAR(x.mean().item<double>(), kMean, 0.025) << preset;
    EXPECT_NEAR(x.std().item<double>(), kDeviation, preset == "ncsn" ? 0.05 : 0.025) << preset;
  }
}

TEST(Sampler, HeunAndDpmSolverAreOfSecondOrder) {
  const auto error = [](Sampler sampler, int steps) {
    const Plan p{process::timestep_spacing(process::make_ladder("karras", steps), steps), sampler};
    at::Tensor start;
    const auto watch = [&](const at::Tensor& x, double sigma) {
      if (!start.defined()) start = x;
      return exact_denoiser(x, sigma);
    };
    const at::Tensor end = generate({}, watch, p, 0, {1, 1, 8, 8});
    return testing::relative_error(
        end, start.sub(kMean).mul(kDeviation / std::hypot(kDeviation, 80)).add(kMean));
  };
  EXPECT_NEAR(error(Sampler::ddim, 40) / error(Sampler::ddim, 80), 2, 0.2);
  EXPECT_NEAR(error(Sampler::heun, 40) / error(Sampler::heun, 80), 4, 0.5);
  EXPECT_NEAR(error(Sampler::dpm_solver, 40) / error(Sampler::dpm_solver, 80), 4, 0.5);
}

TEST(Sampler, EachCallsTheDenoiserAsOftenAsItsPlanSays) {
  const process::Method method = process::make_method("karras", {});
  for (size_t sampler = 0; sampler < kSamplerNames.size(); ++sampler) {
    const Plan p = Plan::of(method, {.sampler = Sampler(sampler), .steps = 46}, 0);
    int calls = 0;
    generate({}, [&](const at::Tensor& x, double) { return ++calls, x; }, p, 0, {1, 1, 1, 1});
    EXPECT_EQ(calls, p.calls());
    EXPECT_EQ(calls, p.sampler == Sampler::heun ? 91 : 46);
  }
}

TEST(Sampler, LangevinLagsBehindTheFallingNoiseAndCatchesUpWithMoreLevels) {
  const auto excess = [](int levels) {
    const Plan p{process::timestep_spacing(process::make_ladder("geometric", levels), levels),
                 Sampler::langevin};
    // On a Gaussian each step is linear, so the variance has a recurrence.
    const auto noise_share = [](double sigma) { return 1 / (1 + std::pow(kDeviation / sigma, 2)); };
    double variance = 1 + std::pow(p.sigmas[0], 2);
    for (int i = 1; i < levels; ++i) {
      const double sigma = p.sigmas[i];
      const double rate = langevin_rate(p.sigmas[i - 1] / sigma);
      for (int step = 0; step < 5; ++step)
        variance = std::pow(1 - rate * noise_share(sigma), 2) * variance + 2 * rate * sigma * sigma;
    }
    const double expected = std::sqrt(variance) * (1 - noise_share(p.sigmas.back()));
    EXPECT_NEAR(generate({}, exact_denoiser, p, 0, {1, 1, 64, 64}).std().item<double>(), expected,
                3 * expected / std::sqrt(2 * 64 * 64));
    return expected - kDeviation;
  };
  const double coarse = excess(50);
  EXPECT_GT(coarse, 0.04);
  EXPECT_LT(excess(2000), coarse / 2);
}

TEST(Sampler, LangevinsRateIsTheOneThatSongAndErmonFoundForCifar) {
  // 232 levels from 50 to 0.01, and a step of 6.2e-6 at the last.
  EXPECT_NEAR(langevin_rate(std::pow(5000, 1 / 231.0)), 6.2e-6 / 1e-4, 0.003);
}

TEST(Sampler, TheExactLearnedVarianceMakesFewStepsExact) {
  const Plan p = plan("cosine", 10, Sampler::ancestral, Variance::learned);
  const auto denoise = [&](const at::Tensor& x, double sigma) -> Guess {
    if (sigma == p.sigmas.back()) return x;
    const process::Step step{sigma, std::ranges::find(p.sigmas, sigma)[1]};
    const double doubt = 1 / (1 / (kDeviation * kDeviation) + 1 / (sigma * sigma));
    const double exact = step.small_variance() + std::pow(1 - step.kept() * step.kept(), 2) * doubt;
    const double share = std::log(exact / step.small_variance()) /
                         std::log(step.large_variance() / step.small_variance());
    return {exact_denoiser(x, sigma), at::full_like(x, 2 * share - 1)};
  };
  EXPECT_NEAR(generate({}, denoise, p, 0, {16, 1, 32, 32}).std().item<double>(),
              std::hypot(kDeviation, p.sigmas.back()), 0.008);
}

TEST(Model, GuidancePushesAwayFromTheGuessWithoutALabel) {
  for (const double guidance : {0.0, 1.0, 2.5}) {
    const at::Tensor means =
        draw_ideally("cosine+sample.steps=100", at::tensor({0, 1}), guidance).mean({1, 2, 3});
    EXPECT_NEAR(means[0].item<double>(), kMean - 1 + guidance, 0.04);
    EXPECT_NEAR(means[1].item<double>(), kMean - 1 + 2 * guidance, 0.04);
  }
}

TEST(Sampler, AnImageIsTheSameInAnyBatchAndOnAnyDevice) {
  const auto backbone = nets::make_backbone(testing::kTinyNetwork, 3);
  const process::Method method{process::make_ladder("linear", 1000)};
  const at::Tensor weights = testing::gaussian({backbone->layout().size()}, 1).mul(0.1);
  const auto draw = [&](const device::Device& device, int first, int64_t count) {
    return generate(device, Model(device, *backbone, method, weights).replaying_denoisers()({}),
                    plan("linear", 7, Sampler::ancestral), first, {count, 3, 8, 8});
  };
  const at::Tensor whole = draw({}, 0, 5);
  EXPECT_FALSE(whole[0].equal(whole[1]));
  EXPECT_LE(whole.abs().max().item<double>(), 1);
  for (const device::Device& device : testing::all_devices()) {
    EXPECT_LT(testing::relative_error(draw(device, 3, 2), whole.slice(0, 3)), 1e-3);
  }
}

TEST(Replay, FollowsItsInputsAndCatchesAGraphThatDoesNot) {
  const Network scale = [](const at::Tensor& x, const at::Tensor& by, const at::Tensor& labels) {
    return x.mul(by).add(labels);
  };
  const auto follows = [&](const device::Device& device) {
    const Network replayed = replaying(device, scale);
    for (int call = 0; call < 6; ++call) {
      const at::Tensor x = testing::gaussian({call == 4 ? 2 : 3}, call).to(device.where);
      const at::Tensor by = testing::gaussian({1}, 10 + call).to(device.where);
      if (!replayed(x, by, x.neg()).equal(x.mul(by).sub(x))) return false;
    }
    return true;
  };
  for (const device::Device& device : testing::all_devices()) EXPECT_TRUE(follows(device));
  int captures = 0;
  EXPECT_TRUE(follows({.capture = [&](const device::Work& work) { return ++captures, work; }}));
  EXPECT_EQ(captures, 1);
  EXPECT_THROW(follows({.capture = [](const device::Work&) { return [] {}; }}), Error);
}

}  // namespace
}  // namespace shape::sample
