#include "measure/scores.hpp"

#include <cmath>

#include <ATen/ops/zeros.h>
#include <fmt/format.h>

#include "data/batches.hpp"
#include "measure/sparsity.hpp"
#include "ops/elementwise.hpp"

namespace shape::measure {

double own_loss(const sample::Model& model, const data::Images& images, int batch) {
  const device::Device& device = model.device();
  // A fixed seed gives every model the same noise and timesteps.
  const data::Batches batches(device, images, model.method().levels(), {.size = images.count()});
  const at::Tensor step = at::zeros({}, device.options(at::kInt));
  double total = 0;
  for (int first = 0; first < images.count(); first += batch) {
    const data::Batch drawn =
        batches.draw(ops::memory<uint32_t>(step), first, std::min(batch, images.count() - first));
    const at::Tensor output = model.network(drawn.input, drawn.condition(), drawn.labels);
    total += drawn.loss(drawn.errors(output)).item<double>();
  }
  return total / images.count();
}

double denoising_error(const device::Device& device, const sample::Denoisers& denoisers,
                       const data::Images& images, int batch) {
  // The levels share the images out, so this costs what one pass costs.
  const int per_level = std::max<int>(images.count() / kYardstickSigmas.size(), 1);
  double total = 0;
  int next = 0;
  for (const double sigma : kYardstickSigmas) {
    for (int done = 0; done < per_level; done += batch) {
      const int count = std::min(batch, per_level - done);
      const at::Tensor clean = images.floats(next % images.count(), count);
      const RandomKey key{.purpose = Purpose::validation, .example = static_cast<uint32_t>(next)};
      const at::Tensor noisy = clean.add(ops::normal(device, key, clean.sizes()), sigma);
      const sample::Denoiser denoise = denoisers(images.labels_of(next, count));
      const auto error = denoise(noisy, sigma).clean.sub(clean).square().mean().item<double>();
      total += count * error * (1 + sigma * sigma) / (sigma * sigma);
      next += count;
    }
  }
  return total / next;
}

Variances principal_variances(const data::Images& images) {
  constexpr int64_t kMaxValues = 8 << 20;
  const int64_t elements = images.pixels[0].numel();
  const data::Images some =
      images.copy_first(static_cast<int>(std::max<int64_t>(kMaxValues / elements, 64)), at::kCPU);
  const at::Tensor rows = some.floats(0, some.count()).permute({0, 2, 3, 1}).flatten(1);
  rows.sub_(rows.mean(0));

  // Power iteration.
  at::Tensor direction =
      ops::normal({}, {.purpose = Purpose::features}, {1, 1, 1, elements}).flatten();
  double variance = 0;
  for (int i = 0; i < 40; ++i) {
    direction = rows.t().mv(rows.mv(direction.div(direction.norm()))).div_(some.count() - 1);
    variance = direction.norm().item<double>();
    if (variance == 0) break;
  }
  const auto rounded = [](double value) { return std::stod(fmt::format("{:.3g}", value)); };
  return {rounded(variance), rounded(rows.square_().sum().item<double>() / (some.count() - 1))};
}

double combined(const Scores& scores) {
  return (scores.frechet / RandomFeatures::kColumns + scores.sparsity / kSparsityColumns) *
         std::pow(scores.denoising, 2);
}

FeatureDistance::FeatureDistance(const device::Device& device, const data::Images& real, int batch)
    : features_(device, real.channels()),
      batch_(batch),
      real_(features_.of_floats([&](int first, int count) { return real.floats(first, count); },
                                real.count(), batch)) {}

FeatureDistance::Distances FeatureDistance::operator()(const RandomFeatures::Source& images,
                                                       int count) const {
  const std::vector<at::Tensor> drawn = features_.of_floats(images, count, batch_);
  return {RandomFeatures::distance(real_[0], drawn[0]),
          RandomFeatures::distance(real_[1], drawn[1])};
}

}  // namespace shape::measure
