#include <array>
#include <csetjmp>
#include <cstdio>
#include <utility>

#include <jpeglib.h>

// The list of messages depends on the configuration that jpeglib.h reads.
#include <jerror.h>

#include "base/error.hpp"
#include "images/decode.hpp"

namespace shape::images {
namespace {

constexpr int kExifMarker = JPEG_APP0 + 1;
// A scan of a few bytes can cost a pass over the whole image.
constexpr int kMostScans = 500;

/// JPEG files store CMYK inverted, as Photoshop writes it: 255 means no ink.
void convert_cmyk_to_rgb(Image& image) {
  size_t out = 0;
  for (size_t in = 0; in < image.pixels.size(); in += 4) {
    const int light = image.pixels[in + 3];
    for (int c = 0; c < 3; ++c) image.pixels[out++] = (image.pixels[in + c] * light + 127) / 255;
  }
  image.pixels.resize(out);
  image.channels = 3;
}

// libjpeg reports errors by longjmp, so all that needs a destructor is a member.
class JpegReader {
 public:
  JpegReader() {
    jpeg_.err = jpeg_std_error(&handlers_);
    jpeg_.client_data = this;
    handlers_.error_exit = fail;
    handlers_.emit_message = fail_if_pixels_are_lost;
  }
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;
  ~JpegReader() { jpeg_destroy_decompress(&jpeg_); }

  StoredImage read(std::string_view bytes) {
    if (setjmp(on_failure_) != 0) throw InputError("{}", cause_.data());
    read_header(bytes);
    read_pixels(bytes.size());
    if (decoded_.image.channels == 4) convert_cmyk_to_rgb(decoded_.image);
    return std::move(decoded_);
  }

 private:
  void read_header(std::string_view bytes) {
    jpeg_create_decompress(&jpeg_);
    jpeg_mem_src(&jpeg_, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
    jpeg_save_markers(&jpeg_, kExifMarker, 0xFFFF);
    jpeg_read_header(&jpeg_, TRUE);
    if (jpeg_.out_color_space == JCS_UNKNOWN) throw InputError("it is not grey, RGB or CMYK");
    for (const auto* marker = jpeg_.marker_list; marker != nullptr; marker = marker->next) {
      const std::string_view data(reinterpret_cast<const char*>(marker->data), marker->data_length);
      if (decoded_.exif.empty() && data.starts_with(kExifHeader)) decoded_.exif = data;
    }
  }

  void read_pixels(size_t file_bytes) {
    Image& image = decoded_.image;
    // Arithmetic coding can hold any number of pixels in a few bytes.
    image = blank_image_for_file(jpeg_.arith_code ? SIZE_MAX : file_bytes, jpeg_.image_height,
                                 jpeg_.image_width, jpeg_.num_components);
    jpeg_.progress = &monitor_;
    jpeg_start_decompress(&jpeg_);
    for (int64_t y = 0; y < image.height; ++y) {
      JSAMPROW row = &image.pixels[y * image.width * image.channels];
      jpeg_read_scanlines(&jpeg_, &row, 1);
    }
    jpeg_finish_decompress(&jpeg_);
  }

  static void fail(j_common_ptr jpeg) {
    auto* reader = static_cast<JpegReader*>(jpeg->client_data);
    jpeg->err->format_message(jpeg, reader->cause_.data());
    std::longjmp(reader->on_failure_, 1);
  }

  /// For these libjpeg only warns, and fills the gap with grey. Its other warnings are harmless.
  static void fail_if_pixels_are_lost(j_common_ptr jpeg, int /*level*/) {
    const int code = jpeg->err->msg_code;
    if (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE ||
        code == JWRN_MUST_RESYNC) {
      fail(jpeg);
    }
  }

  static void fail_after_too_many_scans(j_common_ptr jpeg) {
    auto* reader = static_cast<JpegReader*>(jpeg->client_data);
    if (reader->jpeg_.input_scan_number <= kMostScans) return;
    *fmt::format_to(reader->cause_.data(), "it is over the limit of {} scans", kMostScans) = '\0';
    std::longjmp(reader->on_failure_, 1);
  }

  jpeg_decompress_struct jpeg_{};
  jpeg_progress_mgr monitor_{fail_after_too_many_scans};
  jpeg_error_mgr handlers_{};
  std::jmp_buf on_failure_{};
  std::array<char, JMSG_LENGTH_MAX> cause_{};
  StoredImage decoded_;
};

}  // namespace

StoredImage decode_jpeg(std::string_view bytes) { return JpegReader().read(bytes); }

}  // namespace shape::images
