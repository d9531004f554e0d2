#include "data/batches.hpp"

#include <set>

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/full.h>
#include <ATen/ops/tensor.h>
#include <ATen/ops/zeros.h>

#include "ops/elementwise.hpp"
#include "process/method.hpp"
#include "process/schedule.hpp"
#include "support/devices.hpp"
#include "support/refusal.hpp"

namespace shape::data {
namespace {

using testing::relative_error;

Batch draw(const device::Device& device, const Batches& batches, int step, int first, int count) {
  const at::Tensor number = at::full({}, step, device.options(at::kInt));
  return batches.draw(ops::memory<uint32_t>(number), first, count);
}

/// For each image, the number of the candidate that it equals, or −1.
std::vector<int64_t> identify(const at::Tensor& images, const at::Tensor& candidates) {
  const auto [distance, nearest] =
      images.flatten(1).unsqueeze(1).sub(candidates.flatten(1)).abs().amax(2).min(1);
  const at::Tensor found = nearest.masked_fill(distance.gt(1e-4), -1).cpu();
  return {found.const_data_ptr<int64_t>(), found.const_data_ptr<int64_t>() + found.numel()};
}

TEST(Split, HoldsOutAFifthAtMostFromAllOverTheSet) {
  const Dataset dataset = testing::tiny_dataset({}, 200);
  EXPECT_EQ(dataset.validation.count(), 40);
  const at::Tensor all = at::cat({dataset.training.indices, dataset.validation.indices});
  EXPECT_TRUE(std::get<0>(all.sort()).equal(at::arange(200, at::kInt)));
  EXPECT_NEAR(dataset.validation.indices.to(at::kFloat).mean().item<double>(), 100, 25);
  EXPECT_THAT([] { testing::tiny_dataset({}, 9); }, testing::is_refused_with("data.path", "9"));
}

TEST(Split, PicturesSurviveTheTripThroughFloats) {
  const Images images = testing::tiny_dataset({}).validation.copy_first(3, at::kCPU);
  const images::ImageSet back = to_stored(images.floats(0, 3));
  EXPECT_TRUE(
      std::equal(back.pixels.begin(), back.pixels.end(), ops::memory<uint8_t>(images.pixels)));
}

TEST(Batches, MixImagesAndNoiseAsDdpmDoesAndVisitEachImageOnceAnEpoch) {
  const process::Method method{process::make_ladder("spline:0.01,0.05", 20)};
  for (const device::Device& device : testing::all_devices()) {
    const Images images = testing::tiny_dataset(device).training;  // 32 of them
    const at::Tensor clean = images.floats(0, 32);
    const Batches batches(device, images, method.levels(), {.seed = 1, .size = 16, .augment = {}});
    std::vector<int64_t> order;
    for (int step = 0; step < 4; ++step) {
      const Batch batch = draw(device, batches, step, 0, 16);
      const at::Tensor recovered = batch.input.clone();
      for (int i = 0; i < 16; ++i) {
        const double alpha_bar = method.ladder.alpha_bar(batch.condition()[i].item<int>());
        recovered[i].sub_(batch.target[i], std::sqrt(1 - alpha_bar)).div_(std::sqrt(alpha_bar));
      }
      EXPECT_NEAR(batch.target.square().mean().item<double>(), 1, 0.1);
      for (const int64_t found : identify(recovered, at::cat({clean, clean.flip(3)}))) {
        order.push_back(found);
      }
    }
    ASSERT_THAT(order, ::testing::Each(::testing::Ge(0)));
    EXPECT_NEAR(std::ranges::count_if(order, [](int64_t i) { return i >= 32; }), 32, 12);
    for (int64_t& found : order) found %= 32;
    EXPECT_EQ(std::set(order.begin(), order.begin() + 32).size(), 32);
    EXPECT_EQ(std::set(order.begin() + 32, order.end()).size(), 32);
    EXPECT_FALSE(std::equal(order.begin(), order.begin() + 32, order.begin() + 32));
  }
}

TEST(Batches, AShareIsThatPartOfTheWholeBatchOnAnyDevice) {
  const auto levels = process::Method{process::make_ladder("cosine", 1000)}.levels();
  const BatchOptions options{.seed = 1, .size = 7, .augment = {}};
  const Batch whole = draw({}, {{}, testing::tiny_dataset({}).training, levels, options}, 9, 0, 7);
  for (const device::Device& device : testing::all_devices()) {
    const Batch share =
        draw(device, {device, testing::tiny_dataset(device).training, levels, options}, 9, 4, 3);
    EXPECT_LT(relative_error(share.input, whole.input.slice(0, 4)), 1e-5);
    EXPECT_TRUE(share.condition().cpu().equal(whole.condition().slice(0, 4)));
  }
}

TEST(Batches, DrawLevelsAsOftenAsTheMethodSays) {
  const process::Method method{.ladder = process::make_ladder("linear", 3),
                               .distribution = [](const process::Ladder& ladder) {
                                 return std::vector<process::Draw>{{ladder.sigma(0), 3},
                                                                   {ladder.sigma(1), 0},
                                                                   {ladder.sigma(2), 1}};
                               }};
  const Batches batches({}, testing::tiny_dataset({}).training, method.levels(), {.size = 4000});
  const at::Tensor timesteps = draw({}, batches, 0, 0, 4000).condition();
  EXPECT_NEAR(timesteps.eq(0).sum().item<double>(), 3000, 100);
  EXPECT_EQ(timesteps.eq(1).sum().item<double>(), 0);
}

/// Levels without noise, so that a batch's input is its clean images.
const std::vector<process::Level> kClean = {{.cumulative = 1, .input_signal = 1}};

/// 50 flat images of 8 × 8 × 2 floats: image i is i in one channel and −100·i in the other, and has
/// the class i mod 3.
Dataset numbered(const device::Device& device, bool streamed = false) {
  const at::Tensor values =
      at::arange(50.F).view({50, 1, 1, 1}).mul(at::tensor({1.F, -100.F})).repeat({1, 8, 8, 1});
  const auto* bytes = static_cast<const uint8_t*>(values.const_data_ptr());
  images::Decoded set{.form = {.count = 50, .height = 8, .width = 8, .channels = 2, .floats = true},
                      .pixels = {bytes, [values](const uint8_t*) {}},
                      .mean = {-1, 100},
                      .deviation = {1, 100}};
  for (int i = 0; i < 50; ++i) set.form.labels.push_back(i % 3);
  return split(set, 10, device.where, streamed);
}

TEST(Split, FloatDataAreStandardisedAndComeBackUnclipped) {
  const Images images = numbered({}).training;
  const at::Tensor floats = images.floats(0, 40);
  EXPECT_TRUE(floats.select(1, 0).allclose(floats.select(1, 1).neg()));
  EXPECT_LT(relative_error(whole(to_stored(floats, images.units)).pixels,
                           whole(images.pictures(0, 40)).pixels),
            1e-6);
}

TEST(Batches, LabelsBelongToTheirImagesUnlessTheyAreDropped) {
  for (const device::Device& device : testing::all_devices()) {
    const Dataset dataset = numbered(device);
    for (const Images& images : {dataset.training, dataset.validation}) {
      const Batches batches(device, images, kClean,
                            {.size = 400, .augment = {.label_dropout = 0.25}});
      const Batch batch = draw(device, batches, 3, 0, 400);
      const at::Tensor dropped = batch.labels.eq(3);
      const at::Tensor truth = batch.input.select(1, 0).amax({1, 2}).sub(1).remainder(3);
      EXPECT_TRUE(batch.labels.eq(truth).logical_or(dropped).all().item<bool>());
      EXPECT_NEAR(dropped.sum().item<double>(), 100, 25);
    }
  }
}

TEST(Batches, StreamedImagesGiveTheSameBatches) {
  const auto levels = process::Method{process::make_ladder("cosine", 1000)}.levels();
  for (const device::Device& device : testing::all_devices()) {
    for (const double mixup : {0.0, 1.0}) {
      const BatchOptions options{.size = 9, .augment = {.cutout = 0.5, .mixup = mixup}};
      const Batches resident(device, numbered(device).training, levels, options);
      Batches streamed(device, numbered(device, true).training, levels, options);
      for (const int step : {0, 4}) {
        streamed.send(step, 2, 6);
        const Batch batch = draw(device, streamed, step, 5, 3);
        EXPECT_TRUE(batch.input.equal(draw(device, resident, step, 5, 3).input));
        EXPECT_TRUE(batch.labels.equal(draw(device, resident, step, 5, 3).labels));
      }
    }
  }
}

TEST(Batches, CutoutBlanksASquareOfHalfTheSide) {
  const Batches batches({}, numbered({}).training, kClean,
                        {.size = 4000, .augment = {.cutout = 0.3}});
  const at::Tensor blanked = draw({}, batches, 0, 0, 4000).input.select(1, 1).eq(0).sum({1, 2});
  EXPECT_NEAR(blanked.gt(0).sum().item<double>(), 1200, 90);
  EXPECT_EQ(blanked.max().item<int>(), 16);
  // The border cuts an eighth off each side, on average.
  EXPECT_NEAR(blanked.sum().item<double>() / blanked.gt(0).sum().item<double>(), 3.5 * 3.5, 0.4);
}

TEST(Batches, MixupSharesFollowABetaDistribution) {
  const Images images = numbered({}).training;
  const auto variance = [&](double alpha) {
    const Batches batches({}, images, kClean, {.size = 8000, .augment = {.mixup = alpha}});
    return draw({}, batches, 0, 0, 8000).input.select(1, 0).var().item<double>();
  };
  // A blend of two independent images keeps E[λ² + (1 − λ)²] of their variance.
  for (const double alpha : {0.01, 0.2, 2.0}) {
    EXPECT_NEAR(variance(alpha) / variance(0), (alpha + 1) / (2 * alpha + 1), 0.02);
  }
}

TEST(Batch, ALearnedVariancePaysTheDivergenceBetweenTwoGaussians) {
  const process::Method method{process::make_ladder("linear", 10)};
  const Batch batch =
      draw({}, {{}, numbered({}).training, method.levels(), {.seed = 2, .size = 1}}, 0, 0, 1);
  const int t = batch.condition().item<int>();
  ASSERT_GT(t, 0);
  const at::Tensor output =
      at::cat({batch.target.add(0.7), at::full(batch.target.sizes(), 0.2)}, 1).requires_grad_();
  const at::Tensor errors = batch.errors(output);
  const at::Tensor extra = batch.training_loss(output, errors).sub(batch.loss(errors));

  // In DDPM's own terms.
  const double beta = method.ladder.betas()[t];
  const double noise = 1 - method.ladder.alpha_bar(t);
  const double posterior = beta * (1 - method.ladder.alpha_bar(t - 1)) / noise;
  const double variance = std::pow(beta, 0.6) * std::pow(posterior, 0.4);
  const double shift = 0.7 * beta / std::sqrt(noise * (1 - beta));
  const double nats =
      (std::log(variance / posterior) + (posterior + shift * shift) / variance - 1) / 2;
  EXPECT_NEAR(extra.item<double>() * std::log(2), nats, 1e-5);
  extra.backward();
  EXPECT_LT(output.grad().slice(1, 0, 2).abs().max().item<double>(), 1e-8);
}

TEST(LevelTable, AdaptsToWhereTheLossIsAndKeepsItsExpectation) {
  using process::Level;
  const std::vector<Level> levels = {{.cumulative = 0.5, .weight = 1},
                                     {.cumulative = 0.75, .weight = 2},
                                     {.cumulative = 1, .weight = 4}};
  for (const device::Device& device : testing::all_devices()) {
    LevelTable table(device, levels, true);
    const Batch batch{.level_numbers = at::arange(3000, device.options(at::kInt)).remainder(3)};
    const at::Tensor errors = at::tensor({0.8F, 0.4F, 0.1F}).to(device.where);
    for (const double scale : {1.0, double{NAN}}) {
      const at::Tensor tally = at::zeros({table.tally_size()}, device.options());
      table.count(batch, errors.repeat({1000}).mul(scale), tally);
      table.adapt(tally);
    }
    // The levels' shares of the loss are 0.4, 0.2 and 0.1.
    EXPECT_LT(relative_error(Batch::column(table.rows(), &Level::cumulative),
                             at::tensor({4., 6., 7.}).div(7)),
              1e-3);
    EXPECT_LT(
        relative_error(Batch::column(table.rows(), &Level::weight).mul(errors), at::full({3}, 0.7)),
        1e-3);
  }
}

}  // namespace
}  // namespace shape::data
