#include "images/decode.hpp"

#include <memory>
#include <utility>

#include <libexif/exif-data.h>

#include "base/error.hpp"

namespace shape::images {
namespace {

int orientation_in(const std::string& exif) {
  constexpr int kUpright = 1;
  if (exif.empty()) return kUpright;
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> data(
      exif_data_new_from_data(reinterpret_cast<const unsigned char*>(exif.data()), exif.size()),
      exif_data_unref);
  if (!data) return kUpright;
  const ExifEntry* entry = exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return kUpright;
  return exif_get_short(entry->data, exif_data_get_byte_order(data.get()));
}

StoredImage decode_by_signature(std::string_view bytes) {
  if (bytes.starts_with("\x89PNG")) return decode_png(bytes);
  if (bytes.starts_with("\xFF\xD8")) return decode_jpeg(bytes);
  if (bytes.empty()) throw InputError("the file is empty");
  throw InputError("its contents are neither PNG nor JPEG");
}

}  // namespace

Image blank_image_for_file(size_t file_bytes, int64_t height, int64_t width, int channels) {
  // Deflate gives at most 1,032 bytes for one, of 8 pixels each. JPEG's Huffman codes give fewer.
  constexpr int64_t kMostPixelsInAByte = 10'000;
  const int64_t pixels = height * width;
  if (pixels <= kMaxPixels && std::cmp_greater(pixels / kMostPixelsInAByte, file_bytes)) {
    throw InputError("the file is cut short: {} bytes cannot hold {} × {} pixels", file_bytes,
                     width, height);
  }
  return blank_image(height, width, channels);
}

Image decode(std::string_view bytes) {
  StoredImage decoded = decode_by_signature(bytes);
  return turn_upright(std::move(decoded.image), orientation_in(decoded.exif));
}

}  // namespace shape::images
