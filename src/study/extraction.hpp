#pragma once

#include "study/session.hpp"

// Features of images that rank 0 holds or reads. All ranks make each call and share the work, and
// rank 0 gets the result.
namespace shape::study {

struct Pictures {
  std::string label;
  int64_t count = 0;
  std::function<images::ImageSet(int64_t first, int64_t count)> read;

  static Pictures of(std::string label, const data::Images& images);
};

measure::Features extract_features(const Session& session, const Network& network,
                                   const Pictures& pictures);

/// Real images, which samples are scored against.
struct Reference {
  std::string name;
  data::Images images;
  std::string fingerprint;

  static Reference validation(const data::Dataset& dataset);
};

/// Through the cache, which knows them by the images' and the weights' checksums.
measure::Features reference_features(const Session& session, const Network& network,
                                     const Reference& reference);

/// Hands rank 0's features to the others.
measure::Features on_every_rank(const Session& session, const measure::Features& features);

}  // namespace shape::study
