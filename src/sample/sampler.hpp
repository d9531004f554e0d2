#pragma once

#include <functional>
#include <vector>

#include <ATen/core/Tensor.h>

#include "base/settings.hpp"
#include "device/device.hpp"
#include "process/method.hpp"

namespace shape::sample {

struct Guess {
  Guess(at::Tensor clean, at::Tensor variance = {})  // NOLINT(*-explicit-*)
      : clean(std::move(clean)), variance(std::move(variance)) {}

  at::Tensor clean;
  /// If the model learned one: from −1 for the smaller of DDPM's two to 1 for the larger. It lasts
  /// until the next call.
  at::Tensor variance;
};

/// D(x, σ): the best guess at x₀, given x = x₀ + σ·ε. It is all that a sampler sees of a model.
using Denoiser = std::function<Guess(const at::Tensor& x, double sigma)>;

struct Plan {
  std::vector<double> sigmas;  ///< falling; the last step goes from the last of them to the data
  Sampler sampler = Sampler::ddim;
  Variance variance = Variance::small;
  uint32_t seed = 0;

  static Plan of(const process::Method& method, const SampleSettings& settings, uint32_t seed);

  /// Of the denoiser, at most.
  int calls() const;
  /// Of the network, which guidance runs with and without the label.
  int passes(double guidance) const { return calls() * (guidance == 1 ? 1 : 2); }
};

/// Draws N × C × H × W images, numbered from `first`. An image's noise depends on its number and
/// the seed alone, so any split over ranks or batches gives the same images.
at::Tensor generate(const device::Device& device, const Denoiser& denoise, const Plan& plan,
                    int first, at::IntArrayRef shape);

/// The Langevin step, over σ², that best settles at a level after a fall by `ratio`: technique 4
/// of Song and Ermon (2020).
double langevin_rate(double ratio);

}  // namespace shape::sample
