#pragma once

#include <filesystem>

#include "images/source.hpp"

namespace shape::images {

/// The folder for what is decoded from `source` as it is now. This makes it, notes that this
/// machine uses it, and deletes those that no machine uses any more, as far as it is allowed to.
std::filesystem::path enter_cache(const std::filesystem::path& cache, const Source& source);

}  // namespace shape::images
