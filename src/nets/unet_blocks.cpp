#include "nets/unet_blocks.hpp"

#include <ATen/ops/avg_pool2d.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/upsample_nearest2d.h>

namespace shape::nets {
namespace {

/// The one affine map that does `affine` and then x·(1 + scale) + shift.
at::Tensor modulated(const at::Tensor& affine, const at::Tensor& modulation) {
  const std::vector<at::Tensor> own = affine.chunk(2);
  const std::vector<at::Tensor> by = modulation.chunk(2, 1);
  return at::cat({own[0].addcmul(own[0], by[0]), own[1].add(by[1]).addcmul(own[1], by[0])}, 1)
      .squeeze(0);
}

}  // namespace

Norm::Norm(Layout& layout, const std::string& name, int channels, const NetworkSettings& settings,
           bool activates)
    : groups_(settings.groups),
      epsilon_(Dialect(settings).epsilon),
      activates_(activates),
      affine_(
          layout.add({{name + ".weight", {channels}, Init::ones}, {name + ".bias", {channels}}})) {}

at::Tensor Norm::operator()(Pass& pass, const at::Tensor& x, const Steering& steering,
                            const kernels::Dropout& dropout) const {
  at::Tensor affine = pass.weights[affine_];
  if (steering.modulation) affine = modulated(affine, *steering.modulation);
  return ops::group_norm(pass.device, x, affine, steering.shift,
                         {groups_, activates_, dropout, epsilon_});
}

ops::NormalisedBranch Norm::start_branch(Pass& pass, const at::Tensor& x,
                                         const std::optional<at::Tensor>& skip) const {
  return ops::group_norm_branch(pass.device, x, skip, pass.weights[affine_],
                                {groups_, activates_, {}, epsilon_});
}

Residual::Residual(Layout& layout, const std::string& name, int in, int out,
                   const NetworkSettings& settings, int index, Resize resize)
    : dropout_(static_cast<float>(settings.dropout)),
      index_(index),
      resize_(resize),
      norm1_(layout, name + ".norm1", in, settings),
      conv1_(layout, name + ".conv1", in, out, {.bias = false, .start = Dialect(settings).start}),
      norm2_(layout, name + ".norm2", out, settings),
      conv2_(layout, name + ".conv2", out, out, {.start = Start::zeros}) {
  if (in == out) return;
  shortcut_ =
      Conv(layout, name + ".conv_shortcut", in, out, {.size = 1, .start = Dialect(settings).start});
}

at::Tensor Residual::resized(const at::Tensor& x) const {
  if (resize_ == Resize::none) return x;
  if (resize_ == Resize::halve) return at::avg_pool2d(x, 2);
  return at::upsample_nearest2d(x, {2 * x.size(2), 2 * x.size(3)});
}

at::Tensor Residual::operator()(Pass& pass, const at::Tensor& x,
                                const std::optional<at::Tensor>& skip,
                                const Steering& steering) const {
  kernels::Dropout dropout = pass.dropout;
  dropout.probability = dropout.step ? dropout_ : 0;
  dropout.layer = index_;

  auto [h, input] = norm1_.start_branch(pass, x, skip);
  h = resize_ == Resize::twice ? conv1_.of_doubled(pass, h) : conv1_(pass, resized(h));
  h = norm2_(pass, h, steering, dropout);
  return conv2_(pass, h, shortcut_ ? (*shortcut_)(pass, resized(input)) : resized(input));
}

SelfAttention::SelfAttention(Layout& layout, const std::string& name, int channels,
                             const NetworkSettings& settings)
    : norm_(layout, name + ".group_norm", channels, settings, /*activates=*/false),
      attention_(layout, name, channels,
                 {.heads = channels / settings.head_channels,
                  .start = Dialect(settings).start,
                  .out_start = Start::zeros}) {}

}  // namespace shape::nets
