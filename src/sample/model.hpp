#pragma once

#include "nets/backbone.hpp"
#include "process/method.hpp"
#include "sample/replay.hpp"
#include "sample/sampler.hpp"

namespace shape::sample {

/// The denoiser for a batch with these labels, which are undefined for data without classes.
using Denoisers = std::function<Denoiser(const at::Tensor& labels)>;

/// What a model must know of the data that it was trained on.
struct Domain {
  /// Guesses at pictures are clipped to [−1, 1], which keeps the noisiest steps of a cosine ladder
  /// sane. Float data have no bounds; there, a blind guess is their mean.
  bool is_pictures = true;
  int classes = 0;
};

/// A trained network. The device, backbone and method must outlive it.
class Model {
 public:
  Model(const device::Device& device, const nets::Backbone& backbone, const process::Method& method,
        const at::Tensor& weights, Domain domain = {});

  const device::Device& device() const { return device_; }
  const process::Method& method() const { return method_; }

  /// The raw network F, without dropout.
  at::Tensor network(const at::Tensor& input, const at::Tensor& condition,
                     const at::Tensor& labels) const;

  Denoisers denoisers() const;
  /// The same for many calls on batches of one size: on a GPU, the network replays as a graph.
  Denoisers replaying_denoisers(double guidance = 1) const;

 private:
  Denoisers denoisers_of(Network network) const;
  Network guided(double guidance) const;

  const device::Device& device_;
  const nets::Backbone& backbone_;
  const process::Method& method_;
  at::Tensor weights_;
  Domain domain_;
};

}  // namespace shape::sample
