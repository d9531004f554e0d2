#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "images/image_set.hpp"

namespace shape::images {

enum class Split { training, test, whole };

struct LoadOptions {
  std::string path;             ///< data.path: any of the forms in docs/data.md
  std::filesystem::path cache;  ///< for fetch()'s downloads and decoded()'s files
  int resolution = 0;           ///< data.resolution: the side of a centred square; 0 keeps the size
  int64_t limit = 0;            ///< data.limit: how many images to keep, evenly spread; 0 keeps all
  int threads = 1;              ///< never changes the result
  std::string key = "data.path";  ///< the setting that messages name
  bool labels = false;            ///< data.labels: read the classes too, or fail
};

/// The training images, by the rules of docs/data.md. Never downloads. Throws InputError.
ImageSet load(const LoadOptions& options);

/// The test images that come with those, if any do.
std::optional<ImageSet> load_test(const LoadOptions& options);

/// All images, whatever their folders are called.
ImageSet load_whole(const LoadOptions& options);

}  // namespace shape::images
