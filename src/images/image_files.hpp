#pragma once

#include <vector>

#include "images/container.hpp"
#include "images/reading.hpp"

namespace shape::images {

/// Whether it is named as a PNG or JPEG file.
bool is_picture(const Entry& file);

/// The images of a split among `files`, which is the list of `container`; nothing only if there is
/// no test folder. Logs what it leaves out.
std::optional<ImageSet> read_image_files(const Container& container, std::vector<Entry> files,
                                         const Reading& reading);

}  // namespace shape::images
