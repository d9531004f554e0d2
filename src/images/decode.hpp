#pragma once

#include <string>
#include <string_view>

#include "images/image.hpp"

namespace shape::images {

/// An upright grey or RGB image from the bytes of a PNG or JPEG file, whatever the file is called.
/// Throws InputError with the cause; the caller knows the name.
Image decode(std::string_view bytes);

/// What a codec finds in a file.
struct StoredImage {
  Image image;       ///< grey or RGB, as stored
  std::string exif;  ///< starts with kExifHeader, or is empty
};

constexpr std::string_view kExifHeader("Exif\0\0", 6);

/// blank_image(), unless a file of `file_bytes` is too short to hold that many pixels.
Image blank_image_for_file(size_t file_bytes, int64_t height, int64_t width, int channels);

StoredImage decode_png(std::string_view bytes);
StoredImage decode_jpeg(std::string_view bytes);

}  // namespace shape::images
