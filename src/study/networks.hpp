#pragma once

#include <map>
#include <set>

#include "base/settings.hpp"
#include "measure/comparison.hpp"

namespace shape::study {

/// A feature network on this rank's device.
struct Network {
  std::string name;
  std::shared_ptr<const features::Extractor> extractor;
  std::string weights;  ///< their SHA-256; empty for the random network
  std::string mark;     ///< what sets it apart from the published network, as in `_other_weights`

  std::string name_for(Score score) const { return std::string(name_of(score)) + mark; }
};

/// The networks that `scores` need, by name.
std::map<std::string_view, Network> load_networks(const std::set<Score>& scores,
                                                  const Settings& settings,
                                                  const device::Device& device,
                                                  const data::Images& like);

/// Throws InputError if `score`, which `key` names, is for pictures and the data are not.
void require_suited(std::string_view key, Score score, const data::Images& like);

}  // namespace shape::study
