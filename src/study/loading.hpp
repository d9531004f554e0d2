#pragma once

#include "cluster/placement.hpp"
#include "cluster/world.hpp"
#include "data/dataset.hpp"
#include "measure/scores.hpp"

namespace shape::study {

struct Loaded {
  data::Dataset dataset;
  measure::Variances variances;
  std::string fingerprint;  ///< of what this rank read
  std::string key;          ///< the setting that names the images
};

/// Puts the images of `data`, shrunk `shrink` times, on this rank's device. All ranks call it.
Loaded load_dataset(cluster::World& world, const cluster::Placement& placement,
                    const Settings& settings, const DataSettings& data, int shrink, int threads);

}  // namespace shape::study
