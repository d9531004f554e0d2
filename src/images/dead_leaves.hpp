#pragma once

#include <cstdint>

#include "images/image.hpp"

namespace shape::images {

/// Image number `index` of an endless, fixed series of 32 × 32 colour images: opaque discs that
/// fall on one another. With radii of density 1/r³ the result looks alike at every scale, and so
/// has the sharp edges and the 1/f² power spectrum of photographs.
Image dead_leaves(uint32_t index);

}  // namespace shape::images
