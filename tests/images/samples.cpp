#include "images/samples.hpp"

#include <array>
#include <clocale>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <stdexcept>

#include <archive.h>
#include <archive_entry.h>
#include <jpeglib.h>
#include <png.h>
#include <zlib.h>

#include "base/random.hpp"

namespace shape::testing {
namespace fs = std::filesystem;
namespace {

void write_folder(const fs::path& root, const std::vector<Member>& members) {
  fs::create_directories(root);
  for (const Member& member : members) {
    const fs::path path = root / member.name;
    fs::create_directories(path.parent_path());
    if (member.kind == Member::Kind::symlink) {
      fs::create_symlink(member.content, path);
    } else if (member.kind == Member::Kind::hard_link) {
      fs::create_hard_link(root / member.content, path);
    } else {
      std::ofstream(path, std::ios::binary) << member.content;
    }
  }
}

void write_archive(const fs::path& path, const std::vector<Member>& members) {
  // With this locale, names are marked as UTF-8, as users' tools mark them.
  static const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t usual = uselocale(utf8);
  archive* out = archive_write_new();
  if (archive_write_set_format_filter_by_ext(out, path.c_str()) != ARCHIVE_OK ||
      archive_write_open_filename(out, path.c_str()) != ARCHIVE_OK) {
    throw std::runtime_error(archive_error_string(out));
  }
  for (const Member& member : members) {
    archive_entry* entry = archive_entry_new();
    archive_entry_set_pathname(entry, member.name.c_str());
    archive_entry_set_mode(entry, AE_IFREG | 0644);
    if (member.kind == Member::Kind::symlink) {
      archive_entry_set_filetype(entry, AE_IFLNK);
      archive_entry_set_symlink(entry, member.content.c_str());
    } else if (member.kind == Member::Kind::hard_link) {
      archive_entry_set_hardlink(entry, member.content.c_str());
    }
    const size_t size = member.kind == Member::Kind::file ? member.content.size() : 0;
    archive_entry_set_size(entry, size);
    archive_write_header(out, entry);
    archive_write_data(out, member.content.data(), size);
    archive_entry_free(entry);
  }
  archive_write_free(out);
  uselocale(usual);
}

}  // namespace

images::Image noise(int height, int width, int channels, uint32_t seed) {
  images::Image image = images::blank_image(height, width, channels);
  RandomStream random({.seed = seed});
  for (uint8_t& value : image.pixels) value = random.bits();
  return image;
}

std::string png_file(PngSpec spec) {
  std::string bytes;
  png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, nullptr, nullptr, nullptr);
  png_infop info = png_create_info_struct(png);
  const auto append = [](png_structp writer, png_bytep data, size_t size) {
    static_cast<std::string*>(png_get_io_ptr(writer))->append(data, data + size);
  };
  png_set_write_fn(png, &bytes, append, [](png_structp) {});
  png_set_IHDR(png, info, spec.width, spec.height, spec.depth, spec.colour_type,
               spec.interlaced ? PNG_INTERLACE_ADAM7 : PNG_INTERLACE_NONE, 0, 0);
  if (!spec.palette.empty()) {
    png_set_PLTE(png, info, reinterpret_cast<png_colorp>(spec.palette.data()),
                 spec.palette.size() / 3);
    png_set_tRNS(png, info, spec.palette_alpha.data(), spec.palette_alpha.size(), nullptr);
  }
  if (!spec.exif.empty()) {
    png_set_eXIf_1(png, info, spec.exif.size(), reinterpret_cast<png_bytep>(spec.exif.data()));
  }
  if (spec.gamma > 0) png_set_gAMA(png, info, spec.gamma);
  if (!spec.comment.empty()) {
    std::string key = "Comment";
    const png_text text{PNG_TEXT_COMPRESSION_zTXt, key.data(), spec.comment.data()};
    png_set_text(png, info, &text, 1);
  }

  std::vector<png_bytep> rows(spec.height);
  for (size_t y = 0; y < rows.size(); ++y) rows[y] = &spec.rows[y * spec.rows.size() / rows.size()];
  png_set_rows(png, info, rows.data());
  png_write_png(png, info, PNG_TRANSFORM_IDENTITY, nullptr);
  png_destroy_write_struct(&png, &info);
  return bytes;
}

std::string png_file(const images::Image& image) {
  constexpr std::array kTypes = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GA, PNG_COLOR_TYPE_RGB,
                                 PNG_COLOR_TYPE_RGBA};
  return png_file(PngSpec{image.height, image.width, kTypes[image.channels - 1], 8, image.pixels});
}

std::string with_png_checksums(std::string file) {
  // After the signature, a chunk is a length, a type, that many bytes and a checksum.
  for (size_t at = 8; at + 12 <= file.size();) {
    auto* chunk = reinterpret_cast<png_bytep>(&file[at]);
    const size_t length = png_get_uint_32(chunk);
    at += length + 12;
    if (at <= file.size()) png_save_uint_32(chunk + 8 + length, crc32(0, chunk + 4, length + 4));
  }
  return file;
}

std::string jpeg_file(images::Image image, const std::string& exif, JpegCoding coding) {
  jpeg_compress_struct jpeg{};
  jpeg_error_mgr handlers{};
  jpeg.err = jpeg_std_error(&handlers);
  jpeg_create_compress(&jpeg);
  unsigned char* buffer = nullptr;
  unsigned long size = 0;
  jpeg_mem_dest(&jpeg, &buffer, &size);
  jpeg.image_height = image.height;
  jpeg.image_width = image.width;
  jpeg.input_components = image.channels;
  jpeg.in_color_space =
      std::array{JCS_GRAYSCALE, JCS_UNKNOWN, JCS_RGB, JCS_CMYK}[image.channels - 1];
  jpeg_set_defaults(&jpeg);
  jpeg_set_quality(&jpeg, 100, TRUE);
  jpeg.comp_info[0].h_samp_factor = jpeg.comp_info[0].v_samp_factor = 1;
  if (coding == JpegCoding::progressive) jpeg_simple_progression(&jpeg);
  jpeg.arith_code = coding == JpegCoding::arithmetic;

  jpeg_start_compress(&jpeg, TRUE);
  if (!exif.empty()) {
    const std::string marker = std::string("Exif\0\0", 6) + exif;
    jpeg_write_marker(&jpeg, JPEG_APP0 + 1, reinterpret_cast<const JOCTET*>(marker.data()),
                      marker.size());
  }
  for (int y = 0; y < image.height; ++y) {
    JSAMPROW row = &image.pixels[y * image.width * image.channels];
    jpeg_write_scanlines(&jpeg, &row, 1);
  }
  jpeg_finish_compress(&jpeg);
  jpeg_destroy_compress(&jpeg);
  std::string bytes(buffer, buffer + size);
  std::free(buffer);
  return bytes;
}

std::string exif_with_orientation(char orientation) {
  const std::string header = {'M', 'M', 0, 42, 0, 0, 0, 8};
  const std::string one_tag = {0, 1, 0x01, 0x12, 0, 3, 0, 0, 0, 1, 0, orientation, 0, 0};
  return header + one_tag + std::string(4, '\0');
}

void write_tree(const fs::path& path, const std::vector<Member>& members) {
  path.has_extension() ? write_archive(path, members) : write_folder(path, members);
}

}  // namespace shape::testing
