#pragma once

#include <array>

#include "base/records.hpp"
#include "data/dataset.hpp"
#include "measure/random_features.hpp"
#include "sample/model.hpp"

// Throughout, `batch` is how many images go through a network at once.
namespace shape::measure {

/// The levels at which all schedules are compared.
inline constexpr std::array kYardstickSigmas = {0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 6.4};

/// The loss that the model was trained on, over one pass of `images`: the SHAPE paper's objective.
double own_loss(const sample::Model& model, const data::Images& images, int batch);

/// The squared error of the denoised images at fixed levels, each relative to what it would be for
/// unit Gaussian data. Unlike the loss, it is the same yardstick for every schedule.
double denoising_error(const device::Device& device, const sample::Denoisers& denoisers,
                       const data::Images& images, int batch);

/// To three digits, as what follows from them must not vary with a machine's rounding.
struct Variances {
  double largest;  ///< along the first principal component
  double total;
};
Variances principal_variances(const data::Images& images);

/// The default objective. Each of its parts can be fooled alone; see docs/method.md.
double combined(const Scores& scores);

/// Fréchet distances to a set of real images, in RandomFeatures' two tables.
class FeatureDistance {
 public:
  struct Distances {
    double frechet;
    double sparsity;
  };

  FeatureDistance(const device::Device& device, const data::Images& real, int batch);

  Distances operator()(const RandomFeatures::Source& images, int count) const;

 private:
  RandomFeatures features_;
  int batch_;
  std::vector<at::Tensor> real_;
};

}  // namespace shape::measure
