#include "nets/layers.hpp"

#include <cmath>

#include <ATen/ops/linear.h>
#include <c10/util/accumulate.h>

#include "ops/attention.hpp"
#include "ops/convolution.hpp"
#include "ops/elementwise.hpp"

namespace shape::nets {

Part weight_part(const std::string& layer, const std::vector<int64_t>& shape, Start start) {
  const std::string name = layer + ".weight";
  const int64_t fan_in = c10::multiply_integers(shape) / shape[0];
  if (start == Start::pytorch) return {name, shape, Init::uniform, std::sqrt(1.F / fan_in)};
  if (start == Start::small) return {name, shape, Init::normal, 0.02F};
  return {name, shape, start == Start::glorot ? Init::glorot : Init::zeros};
}

Part bias_part(const std::string& layer, int out, int fan_in, Start start) {
  if (start != Start::pytorch) return {layer + ".bias", {out}};
  return {layer + ".bias", {out}, Init::uniform, std::sqrt(1.F / fan_in)};
}

Linear::Linear(Layout& layout, const std::string& name, int in, int out, Start start)
    : Linear(layout, {{name, out}}, in, start) {}

Linear::Linear(Layout& layout, const std::vector<std::pair<std::string, int>>& outputs, int in,
               Start start) {
  std::vector<Part> weights;
  std::vector<Part> biases;
  for (const auto& [name, out] : outputs) {
    weights.push_back(weight_part(name, {out, in}, start));
    biases.push_back(bias_part(name, out, in, start));
  }
  weight_ = layout.add(std::move(weights));
  bias_ = layout.add(std::move(biases));
}

at::Tensor Linear::operator()(Pass& pass, const at::Tensor& x) const {
  return at::linear(x, pass.weights[weight_], pass.weights[bias_]);
}

at::Tensor Linear::of_pixels(Pass& pass, const at::Tensor& x,
                             const std::optional<at::Tensor>& residual) const {
  const at::Tensor filters = ops::at_every_pixel(pass.weights[weight_]);
  return ops::convolve(pass.device, x, filters, pass.weights[bias_], residual);
}

Conv::Conv(Layout& layout, const std::string& name, int in, int out, ConvOptions options)
    : options_(options),
      weight_(
          layout.add({weight_part(name, {out, in, options.size, options.size}, options.start)})) {
  if (!options.bias) return;
  bias_ = layout.add({bias_part(name, out, in * options.size * options.size, options.start)});
}

std::optional<at::Tensor> Conv::bias(Pass& pass) const {
  return bias_ ? std::optional(pass.weights[*bias_]) : std::nullopt;
}

at::Tensor Conv::operator()(Pass& pass, const at::Tensor& x,
                            const std::optional<at::Tensor>& residual) const {
  return ops::convolve(pass.device, x, pass.weights[weight_], bias(pass), residual,
                       options_.stride);
}

at::Tensor Conv::of_doubled(Pass& pass, const at::Tensor& x) const {
  return ops::convolve_doubled(pass.device, x, pass.weights[weight_], bias(pass));
}

Attention::Attention(Layout& layout, const std::string& name, int channels, Options options)
    : heads_(options.heads),
      query_key_value_(
          layout,
          {{name + ".to_q", channels}, {name + ".to_k", channels}, {name + ".to_v", channels}},
          channels, options.start),
      out_(layout, name + ".to_out.0", channels, channels, options.out_start) {}

at::Tensor Attention::operator()(Pass& pass, const at::Tensor& x,
                                 const std::optional<at::Tensor>& residual) const {
  const at::Tensor mixed = ops::attention(pass.device, query_key_value_.of_pixels(pass, x), heads_);
  return out_.of_pixels(pass, mixed, residual);
}

}  // namespace shape::nets
