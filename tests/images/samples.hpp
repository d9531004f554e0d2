#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "images/image.hpp"

namespace shape::testing {

using Bytes = std::vector<uint8_t>;

images::Image noise(int height, int width, int channels, uint32_t seed);

struct PngSpec {
  int height = 1;
  int width = 1;
  int colour_type = 0;
  int depth = 8;
  Bytes rows;     ///< packed as PNG stores them
  Bytes palette;  ///< RGB
  Bytes palette_alpha;
  std::string exif;
  double gamma = 0;
  bool interlaced = false;
  std::string comment;  ///< stored compressed
};

std::string png_file(PngSpec spec);
std::string png_file(const images::Image& image);

/// `file` with each chunk's checksum made right, so that changes to it reach the decoder.
std::string with_png_checksums(std::string file);

enum class JpegCoding { baseline, progressive, arithmetic };

/// A JPEG file of the best quality. Four channels are CMYK as stored, with 255 for no ink.
std::string jpeg_file(images::Image image, const std::string& exif = "",
                      JpegCoding coding = JpegCoding::baseline);

/// An EXIF block with one tag, without the header that JPEG files put before it.
std::string exif_with_orientation(char orientation);

struct Member {
  enum class Kind { file, symlink, hard_link };

  std::string name;
  std::string content;  ///< for a link, its target
  Kind kind = Kind::file;
};

/// Writes a folder or, if `path` has an extension, the kind of archive that it stands for.
void write_tree(const std::filesystem::path& path, const std::vector<Member>& members);

}  // namespace shape::testing
