#include "nets/backbone.hpp"

#include <ranges>

#include <ATen/ops/constant_pad_nd.h>
#include <torch/csrc/autograd/custom_function.h>

#include "device/gradient_buffer.hpp"
#include "nets/architectures.hpp"

namespace shape::nets {
namespace {

/// Gives a network the multiple of sizes that it needs, by zeros on the right and at the bottom.
class AnySize final : public Backbone {
 public:
  AnySize(std::unique_ptr<Backbone> network, int multiple)
      : network_(std::move(network)), multiple_(multiple) {}

  const Layout& layout() const override { return network_->layout(); }

  at::Tensor forward(Pass& pass, const at::Tensor& x, const at::Tensor& condition) const override {
    const int64_t height = x.size(2);
    const int64_t width = x.size(3);
    if (missing(height) == 0 && missing(width) == 0) return network_->forward(pass, x, condition);
    const at::Tensor padded = at::constant_pad_nd(x, {0, missing(width), 0, missing(height)});
    return network_->forward(pass, padded, condition).slice(2, 0, height).slice(3, 0, width);
  }

 private:
  int64_t missing(int64_t size) const { return (multiple_ - size % multiple_) % multiple_; }

  std::unique_ptr<Backbone> network_;
  int multiple_;
};

/// Splits a bucket into its parameters. The backward pass reaches it after all their consumers, and
/// adds the gradients that those have not handed over themselves.
struct SplitBucket : torch::autograd::Function<SplitBucket> {
  using Tensors = torch::autograd::variable_list;

  struct Saved : torch::CustomClassHolder {
    device::GradientBuffer* gradients = nullptr;
    at::Tensor bucket;
    at::IntArrayRef sizes;
  };

  static Tensors forward(torch::autograd::AutogradContext* context, const at::Tensor& bucket,
                         at::IntArrayRef sizes, device::GradientBuffer* gradients) {
    auto saved = c10::make_intrusive<Saved>();
    saved->gradients = gradients;
    saved->bucket = bucket.detach();
    saved->sizes = sizes;
    context->saved_data["saved"] = c10::IValue::make_capsule(std::move(saved));
    context->set_materialize_grads(false);
    return bucket.split_with_sizes(sizes);
  }

  static Tensors backward(torch::autograd::AutogradContext* context, const Tensors& grad_outputs) {
    const auto& saved = static_cast<Saved&>(*context->saved_data["saved"].toCapsule());
    const Tensors parameters = saved.bucket.split_with_sizes(saved.sizes);
    for (const auto& [parameter, gradient] : std::views::zip(parameters, grad_outputs)) {
      if (gradient.defined()) saved.gradients->add(parameter, gradient.contiguous());
    }
    saved.gradients->finish_bucket(saved.bucket);
    return Tensors(3);
  }
};

}  // namespace

Weights::Weights(const Layout& layout, const at::Tensor& flat, device::GradientBuffer* gradients)
    : layout_(layout), gradients_(gradients), pieces_(layout.buckets().size()) {
  for (const Bucket& bucket : layout.buckets()) buckets_.push_back(bucket.of(flat));
}

Weights::Weights(const Layout& layout, std::vector<at::Tensor> buckets)
    : layout_(layout), buckets_(std::move(buckets)), pieces_(buckets_.size()) {}

at::Tensor Weights::operator[](const Parameter& parameter) {
  // Autograd undoes operations latest first. Splitting a bucket only at its first use therefore
  // joins its gradient early in the backward pass, while earlier layers are still to do.
  std::vector<at::Tensor>& pieces = pieces_[parameter.bucket];
  if (pieces.empty()) {
    const Bucket& bucket = layout_.buckets()[parameter.bucket];
    const at::Tensor& values = buckets_[parameter.bucket];
    const at::IntArrayRef sizes = bucket.parameter_sizes;
    pieces = gradients_ ? SplitBucket::apply(values.detach().requires_grad_(), sizes, gradients_)
                        : values.split_with_sizes(sizes);
  }
  return Layout::shaped(pieces[parameter.index], parameter.shape);
}

std::unique_ptr<Backbone> make_backbone(const NetworkSettings& settings, int image_channels,
                                        int classes) {
  const auto make = settings.architecture == Architecture::dit ? make_dit : make_unet;
  return std::make_unique<AnySize>(make(settings, image_channels, classes),
                                   size_multiple(settings));
}

int size_multiple(const NetworkSettings& settings) {
  if (settings.architecture == Architecture::dit) return settings.dit.patch;
  return settings.patch << (settings.multipliers.size() - 1);
}

}  // namespace shape::nets
