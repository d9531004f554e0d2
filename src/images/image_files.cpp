#include "images/image_files.hpp"

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "images/classes.hpp"
#include "images/collector.hpp"
#include "images/decode.hpp"
#include "images/names.hpp"

namespace shape::images {
namespace {

constexpr int64_t kMaxFileBytes = 1'000'000'000;

constexpr std::string_view kReadable[] = {"png", "jpg", "jpeg", "jpe", "jfif"};
constexpr std::string_view kForeign[] = {"arw",  "avif", "bmp", "cr2", "dcm", "dng",  "exr", "gif",
                                         "heic", "heif", "jp2", "jxl", "nef", "pbm",  "pgm", "pnm",
                                         "ppm",  "psd",  "svg", "tga", "tif", "tiff", "webp"};

bool is_foreign(const Entry& file) { return has_extension(file.name, kForeign); }

/// The split's folder, if `train/` stands beside test images at the root, or else "".
std::string find_split_folder(std::span<const Entry> files, Split split) {
  std::vector<std::string_view> images;  // their paths from `root`
  for (const Entry& file : files) {
    if (is_picture(file) || is_foreign(file)) images.push_back(file.name);
  }
  std::string root;
  while (true) {
    std::erase_if(images, [](std::string_view path) { return path.find('/') == path.npos; });
    std::set<std::string_view> folders;
    for (std::string_view& path : images) {
      const size_t slash = path.find('/');
      folders.insert(path.substr(0, slash));
      path.remove_prefix(slash + 1);
    }
    if (folders.size() == 1) {
      root.append(*folders.begin()).append("/");
      continue;
    }
    const auto find = [&](std::span<const std::string_view> names) {
      auto found = folders.end();
      for (size_t i = 1; i <= names.size() && found == folders.end(); ++i) {
        found = std::ranges::find_if(
            folders, [&](auto folder) { return is_one_of(folder, names.first(i)); });
      }
      return found;
    };
    if (find(kTraining) == folders.end() || find(kHeldOut) == folders.end()) return "";
    return root.append(split == Split::test ? *find(kHeldOut) : *find(kTraining)).append("/");
  }
}

/// Deeper layouts vary too much to guess at, but training on test images should not go unnoticed.
void warn_of_test_images(const Container& container, std::span<const Entry> files,
                         Remarks& remarks) {
  const auto file = std::ranges::find_if(files, [](const Entry& candidate) {
    return std::ranges::any_of(std::filesystem::path(candidate.name).parent_path(),
                               [](const auto& part) { return is_one_of(part.native(), kHeldOut); });
  });
  if (file == files.end()) return;
  remarks.warn("training on what look like test images, such as {}", container.describe(*file));
}

void keep_readable_files(const Container& container, std::vector<Entry>& files, Remarks& remarks) {
  const std::string path = container.path();
  const auto readable = std::ranges::count_if(files, is_picture);
  if (const auto foreign = std::ranges::count_if(files, is_foreign); foreign > 0) {
    const std::string finding =
        fmt::format("{} of the {} images in {} are neither PNG nor JPEG, such as {}", foreign,
                    foreign + readable, path, std::ranges::find_if(files, is_foreign)->name);
    if (foreign > readable) throw InputError("{}; convert them to PNG", finding);
    remarks.warn("{}; they are left out until converted to PNG", finding);
    std::erase_if(files, is_foreign);
  }
  const auto other = std::ranges::find_if_not(files, is_picture);
  if (readable == 0) {
    throw InputError(
        "{} holds no PNG or JPEG files, no arrays, and no batches of CIFAR's binary version{}",
        path, files.empty() ? "" : ", but files such as " + other->name);
  }
  if (other != files.end()) {
    remarks.info("passing over {} of the files in {} that are not named as images, such as {}",
                 std::ssize(files) - readable, path, other->name);
    std::erase_if(files, std::not_fn(is_picture));
  }
}

Image decode_named(std::string_view bytes, std::string_view name) {
  try {
    return decode(bytes);
  } catch (const InputError& error) {
    throw InputError("cannot read the image {}: {}", name, error.what());
  }
}

}  // namespace

bool is_picture(const Entry& file) { return has_extension(file.name, kReadable); }

std::optional<ImageSet> read_image_files(const Container& container, std::vector<Entry> files,
                                         const Reading& reading) {
  const Split split = reading.split;
  const std::string folder = split == Split::whole ? "" : find_split_folder(files, split);
  if (split == Split::test && folder.empty()) return std::nullopt;
  std::erase_if(files, [&](const Entry& file) { return !file.name.starts_with(folder); });
  if (split == Split::training && !folder.empty()) {
    reading.remarks.info("reading only {} in {}: test images are for final scores alone", folder,
                         container.path().string());
  }
  refuse_broken_links(container, files);
  keep_readable_files(container, files, reading.remarks);
  if (split == Split::training) warn_of_test_images(container, files, reading.remarks);

  Collector collector(std::ssize(files), reading);
  if (reading.options.labels) collector.label_all(classes_by_folder(container, files));
  std::vector<Piece> pieces(collector.count());
  for (int64_t i = 0; i < collector.count(); ++i) {
    const Entry& file = files[collector.source_of(i)];
    if (file.size > kMaxFileBytes) {
      throw InputError("the image {} has {:.1f} GB, over the limit of {} GB; shrink or remove it",
                       container.describe(file), file.size / 1e9, kMaxFileBytes / 1e9);
    }
    pieces[i] = {&file, 0, file.size};
  }
  container.read(pieces, reading.options.threads, [&](size_t i, std::string_view bytes) {
    const std::string name = container.describe(*pieces[i].file);
    collector.add(i, decode_named(bytes, name), name);
  });
  return collector.finish();
}

}  // namespace shape::images
