#pragma once

#include <span>
#include <vector>

#include "images/array.hpp"
#include "images/array_hints.hpp"
#include "images/reading.hpp"

// Which of a source's arrays are images and which are labels, by their names and shapes.
namespace shape::images {

using Arrays = std::vector<const Array*>;

/// The arrays of images that belong to the reading's split; none only if there is no test set.
Arrays choose_images(const Container& container, std::span<const Array> all,
                     const ArrayHints& hints, const Reading& reading);

/// The labels of each of `images`, or none if none of them has any.
Arrays choose_labels(std::span<const Array> all, const Arrays& images, const ArrayHints& hints);

bool is_named_as_labels(std::string_view name);

}  // namespace shape::images
