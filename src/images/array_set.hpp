#pragma once

#include <optional>
#include <span>

#include "images/array_hints.hpp"
#include "images/container.hpp"
#include "images/reading.hpp"

namespace shape::images {

/// The images of the array files among `files`; nothing only if there is no test set.
std::optional<ImageSet> read_arrays(const Container& container, std::span<const Entry> files,
                                    const ArrayHints& hints, const Reading& reading);

}  // namespace shape::images
