#include <csetjmp>
#include <cstring>
#include <new>
#include <utility>

#include <png.h>

#include "base/error.hpp"
#include "images/decode.hpp"

namespace shape::images {
namespace {

/// Removes the last channel, alpha, by laying the image over white.
void lay_over_white(Image& image) {
  const int colours = image.channels - 1;
  size_t out = 0;
  for (size_t in = 0; in < image.pixels.size(); in += image.channels) {
    const int alpha = image.pixels[in + colours];
    for (int c = 0; c < colours; ++c) {
      image.pixels[out++] = (image.pixels[in + c] * alpha + 255 * (255 - alpha) + 127) / 255;
    }
  }
  image.pixels.resize(out);
  image.channels = colours;
}

// libpng's simplified interface is not used because it takes 16-bit files for linear light and
// brightens them. The full one reports errors by longjmp, so all that needs a destructor is a
// member.
class PngReader {
 public:
  explicit PngReader(std::string_view bytes)
      : unread_(bytes),
        png_(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, fail, ignore_warning)),
        info_(png_create_info_struct(png_)) {
    if (info_ == nullptr) throw std::bad_alloc();
    png_set_read_fn(png_, this, supply);
  }
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }

  StoredImage read() {
    if (setjmp(png_jmpbuf(png_)) != 0) throw InputError("{}", cause_);
    read_pixels();
    if (image_.channels % 2 == 0) lay_over_white(image_);
    return {std::move(image_), exif()};
  }

 private:
  void read_pixels() {
    const size_t file_bytes = unread_.size();
    // Texts and profiles are of no use here, and a thousand of them could each expand to 8 MB.
    png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
    png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_AS_DEFAULT,
                                reinterpret_cast<png_const_bytep>("eXIf"), 1);
    png_read_info(png_, info_);
    png_set_expand(png_);
    png_set_scale_16(png_);
    const int passes = png_set_interlace_handling(png_);
    png_read_update_info(png_, info_);
    image_ = blank_image_for_file(file_bytes, png_get_image_height(png_, info_),
                                  png_get_image_width(png_, info_), png_get_channels(png_, info_));
    for (int pass = 0; pass < passes; ++pass) {
      for (int64_t y = 0; y < image_.height; ++y) {
        png_read_row(png_, &image_.pixels[y * image_.width * image_.channels], nullptr);
      }
    }
    png_read_end(png_, info_);
  }

  std::string exif() const {
    png_uint_32 size = 0;
    png_bytep bytes = nullptr;
    if (png_get_eXIf_1(png_, info_, &size, &bytes) == 0) return {};
    return std::string(kExifHeader).append(bytes, bytes + size);
  }

  static void supply(png_structp png, png_bytep out, size_t size) {
    std::string_view& unread = static_cast<PngReader*>(png_get_io_ptr(png))->unread_;
    if (size > unread.size()) png_error(png, "the file is cut short");
    std::memcpy(out, unread.data(), size);
    unread.remove_prefix(size);
  }

  static void fail(png_structp png, png_const_charp cause) {
    static_cast<PngReader*>(png_get_error_ptr(png))->cause_ = cause;
    png_longjmp(png, 1);
  }

  static void ignore_warning(png_structp /*png*/, png_const_charp /*about_metadata*/) {}

  std::string_view unread_;
  std::string cause_;
  Image image_;
  png_structp png_;
  png_infop info_;
};

}  // namespace

StoredImage decode_png(std::string_view bytes) { return PngReader(bytes).read(); }

}  // namespace shape::images
