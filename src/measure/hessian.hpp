#pragma once

#include "base/records.hpp"
#include "data/batches.hpp"
#include "nets/backbone.hpp"
#include "process/method.hpp"
#include "spectrum/operator.hpp"

namespace shape::measure {

/// The second derivatives of a network's mean loss on one frozen batch, without dropout and in
/// float32. Its vectors hold the layout's buckets one after another.
class Hessian {
 public:
  /// A batch of at most `micro_batch` keeps its gradient's graph for all products. A larger one
  /// rebuilds it for each, a part at a time.
  Hessian(const device::Device& device, const nets::Backbone& backbone, const at::Tensor& weights,
          data::Batch batch, int micro_batch);
  Hessian(const Hessian&) = delete;
  Hessian& operator=(const Hessian&) = delete;

  double loss() const { return loss_; }
  spectrum::Operator as_operator() const;

 private:
  struct Gradient {
    at::Tensor loss;
    std::vector<at::Tensor> buckets;
  };
  int examples() const { return static_cast<int>(batch_.input.size(0)); }
  Gradient differentiate(int first) const;
  at::Tensor times(const at::Tensor& vector) const;

  device::Device device_;
  const nets::Backbone& backbone_;
  data::Batch batch_;
  int micro_batch_;
  std::vector<at::Tensor> weights_;
  std::vector<int64_t> sizes_;
  std::optional<Gradient> kept_;
  double loss_ = 0;
};

/// `method` with the loss that is common to all: the error in the noise, at the yardstick's levels.
process::Method with_common_loss(process::Method method);

/// Batch `index` of `images`, with noise and levels that depend on nothing else.
data::Batch frozen_batch(const device::Device& device, const process::Method& method,
                         const data::Images& images, int size, int index);

/// The largest eigenvalues and, if `settings` has probes, the trace and the negative share.
/// Throws Stopped on a stop request.
Spectrum analyse(const Hessian& hessian, const HessianSettings& settings, int batch);

}  // namespace shape::measure
