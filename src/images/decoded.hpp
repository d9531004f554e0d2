#pragma once

#include <memory>

#include "images/load.hpp"

namespace shape::images {

/// A data set whose pixels may lie in a file, and be larger than memory.
struct Decoded {
  ImageSet form;                          ///< all but the pixels
  std::shared_ptr<const uint8_t> pixels;  ///< as an ImageSet would hold them
  std::string fingerprint;                ///< of the set before any shrinking
  /// For float data, each channel's, before any shrinking. No deviation is zero.
  std::vector<float> mean;
  std::vector<float> deviation;
};

/// What load() gives, shrunk by a factor. It is decoded once, into the cache, and mapped from
/// there.
Decoded decoded(const LoadOptions& options, int shrink = 1);

}  // namespace shape::images
