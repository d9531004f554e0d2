#include "measure/random_features.hpp"

#include <ATen/ops/cat.h>
#include <ATen/ops/conv2d.h>

#include "data/dataset.hpp"
#include "features/distances.hpp"
#include "measure/sparsity.hpp"
#include "ops/elementwise.hpp"

namespace shape::measure {

RandomFeatures::RandomFeatures(const device::Device& device, int image_channels, at::Tensor units)
    : units_(std::move(units)) {
  RandomKey key{.purpose = Purpose::features};
  int in = image_channels;
  for (const int out : kWidths) {
    const at::Tensor filter = ops::normal({}, key, {out, in, 3, 3}).mul_(std::sqrt(2.0 / (9 * in)));
    if (key.layer++ == 0) {
      // Brightness and colour would drown texture, so three filters in four are blind to them.
      const at::Tensor blind = filter.slice(0, out / 4);
      blind.sub_(blind.mean({2, 3}, /*keepdim=*/true));
    }
    filters_.push_back(filter.to(device.where));
    in = out;
  }
}

at::Tensor RandomFeatures::layer_means(const at::Tensor& images) const {
  std::vector<at::Tensor> means;
  at::Tensor h = images;
  for (const at::Tensor& filter : filters_) {
    h = at::conv2d(h, filter, {}, /*stride=*/means.empty() ? 1 : 2, /*padding=*/1).relu_();
    means.push_back(h.mean({2, 3}));
  }
  return at::cat(means, 1).cpu();
}

std::vector<at::Tensor> RandomFeatures::of_floats(const Source& images, int count,
                                                  int batch) const {
  std::vector<at::Tensor> means;
  std::vector<at::Tensor> sparsities;
  for (int first = 0; first < count; first += batch) {
    const at::Tensor some = images(first, std::min(batch, count - first));
    means.push_back(layer_means(some));
    sparsities.push_back(sparsity(some));
  }
  return {at::cat(means), at::cat(sparsities)};
}

std::vector<at::Tensor> RandomFeatures::operator()(const at::Tensor& pictures) const {
  constexpr int64_t kPixelsAtOnce = 1 << 17;
  const auto floats = [&](int first, int count) {
    return data::to_floats(pictures.narrow(0, first, count).to(filters_[0].device()), units_);
  };
  return of_floats(floats, static_cast<int>(pictures.size(0)),
                   static_cast<int>(kPixelsAtOnce / (pictures.size(1) * pictures.size(2)) + 1));
}

double RandomFeatures::distance(const at::Tensor& real, const at::Tensor& generated) {
  // A unit that real images hardly excite would otherwise decide the whole distance.
  const at::Tensor deviation = real.std(0);
  deviation.clamp_min_(0.1 * deviation.median().item<double>() + 1e-12);
  return features::frechet_distance(real.div(deviation), generated.div(deviation), at::kCPU);
}

}  // namespace shape::measure
