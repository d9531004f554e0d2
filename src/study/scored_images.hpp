#pragma once

#include <optional>

#include "base/settings.hpp"
#include "data/dataset.hpp"

// Images that are scored or scored against, but never trained on. Both functions throw InputError
// unless the images can be compared with the data, which are `like`.
namespace shape::study {

/// data.test_path, or else the test images in data.path, if it has any.
std::optional<images::ImageSet> load_test_images(const Settings& settings, const data::Images& like,
                                                 int threads);

/// An entry of evaluate.images.
images::ImageSet load_outside_images(const std::string& path, const Settings& settings,
                                     const data::Images& like, int threads);

/// Precision and recall look at each image's third nearest neighbour.
inline constexpr int kFewestScoredImages = 4;

}  // namespace shape::study
