#include "sample/model.hpp"

#include <ATen/ops/cat.h>
#include <ATen/ops/full.h>
#include <ATen/ops/full_like.h>

#include "base/pulse.hpp"

namespace shape::sample {

Model::Model(const device::Device& device, const nets::Backbone& backbone,
             const process::Method& method, const at::Tensor& weights, Domain domain)
    : device_(device),
      backbone_(backbone),
      method_(method),
      weights_(weights.to(device.options(device.precision))),
      domain_(domain) {}

at::Tensor Model::network(const at::Tensor& input, const at::Tensor& condition,
                          const at::Tensor& labels) const {
  pulse();
  nets::Pass pass{.device = device_, .weights = {backbone_.layout(), weights_}, .labels = labels};
  return backbone_.forward(pass, input, condition);
}

// Ho and Salimans (2022). A learned variance stays the one for the label.
Network Model::guided(double guidance) const {
  if (guidance == 1) return std::bind_front(&Model::network, *this);
  return [*this, guidance](const at::Tensor& input, const at::Tensor& condition,
                           const at::Tensor& labels) {
    const std::vector<at::Tensor> with_and_without =
        network(at::cat({input, input}), condition,
                at::cat({labels, at::full_like(labels, domain_.classes)}))
            .chunk(2);
    const auto guess = [&](int which) {
      return with_and_without[which].slice(1, 0, input.size(1));
    };
    guess(0).lerp_(guess(1), 1 - guidance);
    return with_and_without[0];
  };
}

Denoisers Model::denoisers_of(Network network) const {
  return [*this, network = std::move(network)](const at::Tensor& labels) -> Denoiser {
    return [*this, network, labels](const at::Tensor& x, double sigma) {
      const process::Scaling scale = method_.scaling(sigma);
      const at::Tensor output =
          network(x.mul(scale.in), at::full({1}, scale.condition, device_.options()), labels);
      const at::Tensor clean = output.slice(1, 0, x.size(1)).mul(scale.out).add_(x, scale.skip);
      if (domain_.is_pictures) {
        clean.clamp_(-1, 1);
      } else if (scale.is_blind()) {
        clean.zero_();
      }
      return Guess(clean, output.slice(1, x.size(1)));
    };
  };
}

Denoisers Model::denoisers() const { return denoisers_of(guided(1)); }

Denoisers Model::replaying_denoisers(double guidance) const {
  return denoisers_of(replaying(device_, guided(guidance)));
}

}  // namespace shape::sample
