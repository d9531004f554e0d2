#include "measure/hessian.hpp"

#include <ATen/ops/cat.h>
#include <ATen/ops/full.h>
#include <c10/core/GradMode.h>
#include <torch/csrc/autograd/autograd.h>

#include "base/stop.hpp"
#include "measure/scores.hpp"
#include "spectrum/bulk.hpp"

namespace shape::measure {

Hessian::Hessian(const device::Device& device, const nets::Backbone& backbone,
                 const at::Tensor& weights, data::Batch batch, int micro_batch)
    : device_(device.for_second_order()),
      backbone_(backbone),
      batch_(std::move(batch)),
      micro_batch_(micro_batch) {
  for (const nets::Bucket& bucket : backbone.layout().buckets()) {
    weights_.push_back(bucket.of(weights).to(device_.where).detach().requires_grad_());
    sizes_.push_back(bucket.size);
  }
  for (int first = 0; first < examples(); first += micro_batch) {
    Gradient gradient = differentiate(first);
    loss_ += gradient.loss.item<double>();
    if (examples() <= micro_batch) kept_ = std::move(gradient);
  }
}

Hessian::Gradient Hessian::differentiate(int first) const {
  const c10::AutoGradMode with_gradients(true);
  const data::Batch part = batch_.slice(first, first + micro_batch_);
  nets::Pass pass{
      .device = device_, .weights = {backbone_.layout(), weights_}, .labels = part.labels};
  // A learned variance's loss stops some gradients, and so has no symmetric Hessian.
  const at::Tensor output = backbone_.forward(pass, part.input, part.condition());
  const at::Tensor loss = part.loss(part.errors(output)).div(examples());
  return {loss, torch::autograd::grad({loss}, weights_, {}, true, /*create_graph=*/true)};
}

at::Tensor Hessian::times(const at::Tensor& vector) const {
  std::vector<at::Tensor> direction = vector.split_with_sizes(sizes_);
  // A GPU's kernels need them aligned as the weights are.
  for (at::Tensor& bucket : direction) bucket = bucket.clone();
  at::Tensor product;
  for (int first = 0; first < examples(); first += micro_batch_) {
    throw_if_stopped();
    const Gradient gradient = kept_ ? *kept_ : differentiate(first);
    const at::Tensor part = at::cat(torch::autograd::grad(gradient.buckets, weights_, direction,
                                                          /*retain_graph=*/kept_.has_value()));
    product = first == 0 ? part : product.add_(part);
  }
  return product;
}

spectrum::Operator Hessian::as_operator() const {
  return {device_, backbone_.layout().parameter_count(),
          [this](const at::Tensor& vector) { return times(vector); }};
}

process::Method with_common_loss(process::Method method) {
  method.weight = process::as_noise_error;
  method.distribution = [](const process::Ladder&) {
    std::vector<process::Draw> draws;
    draws.reserve(kYardstickSigmas.size());
    for (const double sigma : kYardstickSigmas) draws.push_back({sigma, 1});
    return draws;
  };
  return method;
}

data::Batch frozen_batch(const device::Device& device, const process::Method& method,
                         const data::Images& images, int size, int index) {
  const at::Tensor step = at::full({}, index, device.options(at::kInt));
  return data::Batches(device, images, method.levels(), {.size = size})
      .draw(ops::memory<uint32_t>(step), 0, size);
}

Spectrum analyse(const Hessian& hessian, const HessianSettings& settings, int batch) {
  const spectrum::Operator matrix = hessian.as_operator();
  const auto seed = static_cast<uint32_t>(batch);
  const spectrum::Eigenpairs largest = spectrum::largest_eigenpairs(
      matrix, {settings.eigenvalues, settings.tolerance, settings.max_products, seed});
  Spectrum result{.batch = batch,
                  .loss = hessian.loss(),
                  .eigenvalues = largest.values,
                  .residuals = largest.residuals,
                  .products = largest.products,
                  .converged = largest.converged};
  if (settings.probes > 0) {
    result.bulk =
        spectrum::estimate_bulk(matrix, largest, {settings.probes, settings.probe_steps, seed});
  }
  return result;
}

}  // namespace shape::measure
