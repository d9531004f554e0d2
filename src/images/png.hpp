#pragma once

#include <string>

#include "images/image_set.hpp"

namespace shape::images {

/// The bytes of a PNG file that shows `images` row by row in a near-square grid with white gaps.
/// It shows the first three channels, or the first of two. Floats are scaled, channel by channel,
/// from their 1st percentile to their 99th.
std::string encode_png_grid(const ImageSet& images);

}  // namespace shape::images
