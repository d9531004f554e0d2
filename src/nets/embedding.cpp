#include "nets/embedding.hpp"

#include <cmath>

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/silu.h>

namespace shape::nets {

at::Tensor Sinusoids::operator()(const at::Tensor& positions) const {
  const int half = channels / 2;
  const double rate = -std::log(10000.0) / (ends_slowest ? half - 1 : half);
  const at::Tensor angles = positions.outer(at::arange(half, positions.options()).mul(rate).exp());
  return cosines_first ? at::cat({angles.cos(), angles.sin()}, 1)
                       : at::cat({angles.sin(), angles.cos()}, 1);
}

Embedding::Embedding(Layout& layout, const EmbeddingOptions& options)
    : sinusoids_(options.sinusoids),
      first_(layout, "time_embedding.linear_1", sinusoids_.channels, options.width, options.start),
      second_(layout, "time_embedding.linear_2", options.width, options.width, options.start) {
  if (options.classes == 0) return;
  classes_ = layout.add({{"class_embedding.weight",
                          {options.classes + 1, options.width},
                          Init::normal,
                          options.class_deviation}});
}

at::Tensor Embedding::operator()(Pass& pass, const at::Tensor& condition) const {
  const at::Tensor waves = sinusoids_(condition).to(pass.device.precision);
  const at::Tensor time = second_(pass, at::silu(first_(pass, waves)));
  return classes_ ? time.add(of_labels(pass)) : time;
}

at::Tensor Embedding::of_labels(Pass& pass) const {
  const at::Tensor table = pass.weights[*classes_];
  if (!pass.labels.defined()) return table.slice(0, -1);
  // A product, because the gradient of a look-up sorts the labels and waits for the host.
  const at::Tensor rows = at::arange(table.size(0), pass.labels.options());
  return pass.labels.unsqueeze(1).eq(rows).to(table.dtype()).mm(table);
}

}  // namespace shape::nets
