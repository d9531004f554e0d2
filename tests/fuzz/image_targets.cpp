#include <fstream>
#include <sstream>

#include <png.h>

#include "base/files.hpp"
#include "fuzz/targets.hpp"
#include "images/array_samples.hpp"
#include "images/decode.hpp"
#include "images/load.hpp"
#include "support/scratch_folder.hpp"

namespace shape::fuzz {
namespace {

using namespace images;
using namespace testing;
using Seeds = std::vector<std::string>;

/// A path with nothing at it. Writing over a file is far slower.
std::filesystem::path fresh_path(std::string_view name) {
  static const ScratchFolder folder;
  std::filesystem::remove_all(folder / name);
  return folder / name;
}

void read_image(std::string_view input) {
  const Image image = decode(input);
  require(image.channels == 1 || image.channels == 3, "an image is grey or RGB");
  require(std::ssize(image.pixels) == int64_t{image.height} * image.width * image.channels,
          "an image has all its pixels");
  resize_to_square(image, 3);
}

Seeds pngs() {
  Seeds seeds = {png_file(PngSpec{.width = 3,
                                  .colour_type = PNG_COLOR_TYPE_PALETTE,
                                  .depth = 2,
                                  .rows = {0b10'00'01'00},
                                  .palette = {1, 2, 3, 4, 5, 6, 7, 8, 9},
                                  .palette_alpha = {0}}),
                 png_file(PngSpec{.height = 9,
                                  .width = 5,
                                  .depth = 16,
                                  .rows = noise(9, 5, 2, 1).pixels,
                                  .exif = exif_with_orientation(6),
                                  .interlaced = true,
                                  .comment = "text"})};
  for (const int channels : {1, 2, 3, 4}) seeds.push_back(png_file(noise(3, 4, channels, 1)));
  return seeds;
}

void read_png(std::string_view input) { read_image(with_png_checksums(std::string(input))); }

Seeds jpegs() {
  return {jpeg_file(noise(9, 5, 1, 1)), jpeg_file(noise(5, 9, 3, 1), exif_with_orientation(6)),
          jpeg_file(noise(8, 8, 4, 1)), jpeg_file(noise(9, 9, 3, 1), "", JpegCoding::progressive)};
}

void read_exif(std::string_view input) {
  constexpr size_t kMarkerBytes = 65'000;
  read_image(jpeg_file(noise(2, 3, 1, 1), std::string(input.substr(0, kMarkerBytes))));
}

/// The options keep a set small, whatever a sound archive asks for.
void read_set(const std::filesystem::path& path, bool labels = false) {
  const LoadOptions options{.path = path, .resolution = 2, .limit = 8, .labels = labels};
  const ImageSet set = load(options);
  require(set.count > 0 && std::ssize(set.pixels) == set.count * set.image_bytes(),
          "a set has all its pixels");
  require(std::ssize(set.labels) == (labels ? set.count : 0), "a set has all its labels");
  load_test(options);
}

std::string cifar_record(const std::string& labels) { return labels + std::string(3072, 'x'); }

/// The first byte chooses CIFAR-10 or CIFAR-100, and the rest is a batch.
void read_batch(std::string_view input) {
  if (input.empty()) return;
  const auto folder = fresh_path("cifar");
  write_tree(folder, {{input[0] % 2 == 0 ? "data_batch_1.bin" : "train.bin",
                       std::string(input.substr(1))}});
  read_set(folder);
}

Seeds batches() {
  return {"0" + cifar_record({9}) + cifar_record({0}), "1" + cifar_record({19, 99})};
}

Seeds archives() {
  const std::vector<Member> trees[] = {
      {{"train/a.png", pngs()[0]},
       {"val/é.jpg", jpegs()[0]},
       {"train/more", "../val", Member::Kind::symlink}},
      {{"data_batch_1.bin", cifar_record({1})}, {"test_batch.bin", cifar_record({2})}}};
  Seeds seeds;
  for (const char* name : {"seed.tar", "seed.tar.gz", "seed.tar.bz2", "seed.tar.xz", "seed.zip"}) {
    for (const auto& tree : trees) {
      const auto path = fresh_path(name);
      write_tree(path, tree);
      seeds.push_back(read_file(path));
    }
  }
  return seeds;
}

std::string saved(std::string_view name, std::string_view input) {
  const auto path = fresh_path(name);
  std::ofstream(path, std::ios::binary) << input;
  return path;
}

void read_archive(std::string_view input) { read_set(saved("archive", input)); }

Seeds npys() {
  const std::string elements(48, '1');
  return {npy_file("|u1", {2, 2, 3, 4}, elements, true), npy_file("<f2", {2, 3, 4}, elements),
          npy_file(">i4", {1, 3, 4, 1}, elements), npy_file("<f8", {1, 2, 3}, elements, true)};
}

Seeds idxs() { return {idx_file({2, 2, 2}, "12345678"), idx_file({1, 1, 2}, "12345678", 0x0D)}; }

Seeds npzs() {
  return {zip_file({{"data.npy", npy_file("|u1", {2, 48}, std::string(96, '1'))},
                    {"labels.npy", npy_file("<i2", {2}, "1234")}})};
}

Seeds hdf5s() { return {hdf5_file({{"x", {2, 1, 2}, "1234", {1, 1, 2}}, {"y", {2}, "12"}})}; }

/// The input is what follows the path.
void read_hints(std::string_view input) {
  static const std::string path =
      saved("hinted.npz", zip_file({{"a.npy", npy_file("|u1", {2, 12}, std::string(24, '1'))},
                                    {"b.npy", npy_file("|i1", {1, 2, 2, 2}, "12345678")},
                                    {"c.npy", npy_file("|u1", {2}, "12")}}));
  read_set(path + ':' + std::string(input), true);
}

Seeds hints() { return {"a:3x4:labels=c", "/a:2x3x2:NCWH:labels=c", "b:HWNC:pixels:labels=c"}; }

/// Checksums stop most changes to an archive's names, so this makes a sound one from lines of
/// "NAME", "NAME>SYMLINK'S TARGET" and "NAME=HARD LINK'S TARGET".
void read_listing(std::string_view input) {
  static const std::string image = png_file(noise(1, 1, 1, 1));
  std::vector<Member> members;
  std::istringstream lines{std::string(input)};
  for (std::string line; std::getline(lines, line);) {
    const size_t sign = line.find_first_of(">=");
    if (sign == std::string::npos) {
      members.push_back({line, line.ends_with(".bin") ? cifar_record({1}) : image});
    } else {
      members.push_back({line.substr(0, sign), line.substr(sign + 1),
                         line[sign] == '>' ? Member::Kind::symlink : Member::Kind::hard_link});
    }
  }
  const auto path = fresh_path("listing.tar");
  write_tree(path, members);
  read_set(path);
}

Seeds listings() {
  return {"w/train/a.png\nw/test/b.png\nw/train/c.jpg=w/test/b.png\nw/train/d.bmp\nw/.e/f.png",
          "a/x.png\nb/1>../a\nb/2>../a\nc/1>../b\nc/2>../b\nc/up>..\n../y.png\n/z.png",
          "data_batch_1.bin\ndata_batch_2.bin=data_batch_1.bin\ntest_batch.bin>data_batch_2.bin"};
}

}  // namespace

std::vector<Target> image_targets() {
  return {{"png", pngs, read_png},
          {"jpeg", jpegs, read_image},
          {"exif", [] { return Seeds{exif_with_orientation(6)}; }, read_exif},
          {"cifar", batches, read_batch},
          {"archive", archives, read_archive},
          {"listing", listings, read_listing},
          {"npy", npys, [](std::string_view input) { read_set(saved("a.npy", input)); }},
          {"idx", idxs, [](std::string_view input) { read_set(saved("a.idx", input)); }},
          {"gzip", [] { return Seeds{gzip_file(idxs()[0])}; },
           [](std::string_view input) { read_set(saved("a.idx.gz", input)); }},
          {"npz", npzs, [](std::string_view input) { read_set(saved("a.npz", input), true); }},
          {"hdf5", hdf5s, [](std::string_view input) { read_set(saved("a.h5", input), true); }},
          {"hints", hints, read_hints}};
}

}  // namespace shape::fuzz
