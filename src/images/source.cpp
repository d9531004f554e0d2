#include "images/source.hpp"

#include <algorithm>
#include <numeric>

#include "base/error.hpp"
#include "images/array_choice.hpp"
#include "images/array_files.hpp"
#include "images/array_set.hpp"
#include "images/cifar.hpp"
#include "images/collector.hpp"
#include "images/dead_leaves.hpp"
#include "images/digest.hpp"
#include "images/fetch.hpp"
#include "images/image_files.hpp"
#include "images/jobs.hpp"
#include "images/names.hpp"

namespace shape::images {
namespace fs = std::filesystem;
namespace {

constexpr int64_t kBuiltinImages = 4096;
constexpr int64_t kBuiltinTestImages = 1024;
constexpr std::string_view kPickles[] = {"pkl", "pickle", "pt", "pth"};

/// Dark, middling or light, in about equal shares.
int brightness_class(const Image& image) {
  const int mean = std::reduce(image.pixels.begin(), image.pixels.end(), 0) / image.pixels.size();
  return mean < 108 ? 0 : mean < 135 ? 1 : 2;
}

ImageSet make_builtin(const Reading& reading) {
  const bool test = reading.split == Split::test;
  Collector collector(test ? kBuiltinTestImages : kBuiltinImages, reading);
  run_jobs(collector.count(), reading.options.threads, [&](size_t i) {
    return [&, i] {
      Image image = dead_leaves((test ? kBuiltinImages : 0) + collector.source_of(i));
      collector.label(i, brightness_class(image));
      collector.add(i, std::move(image), reading.options.path);
    };
  });
  return collector.finish();
}

/// A name may have colons of its own, so the path is the longest start of `text` that exists.
fs::path existing_start(const std::string& text) {
  std::error_code cause;
  for (size_t end = text.size(); end != std::string::npos && end > 0;
       end = text.rfind(':', end - 1)) {
    if (fs::exists(fs::status(text.substr(0, end), cause))) return text.substr(0, end);
  }
  throw InputError(
      "\"{}\": {}. It takes builtin, cifar10, cifar100, a folder, an archive or an array file",
      text, cause ? cause.message() : "there is no such file");
}

fs::path folder_of(const fs::path& file) { return fs::absolute(file).parent_path(); }

/// An IDX or .npy file holds one array, so its labels are in another.
bool holds_one_array(const fs::path& path) {
  const ArrayFormat format = array_format(path.native());
  return format == ArrayFormat::idx || format == ArrayFormat::npy;
}

void add_label_files(const fs::path& path, const std::string& wanted, std::vector<Entry>& files) {
  for (const fs::directory_entry& other : fs::directory_iterator(folder_of(path))) {
    const std::string name = other.path().filename();
    const bool fits = wanted.empty() ? is_named_as_labels(name) : name.starts_with(wanted);
    if (fits && name != files[0].name && !is_hidden(name) && other.is_regular_file() &&
        array_format(name) == array_format(path.native())) {
      files.push_back(entry_of(other));
    }
  }
  std::ranges::sort(files, {}, &Entry::name);
}

/// Pictures may have a file of labels among them, and arrays a few previews.
bool is_mainly_arrays(std::span<const Entry> files) {
  constexpr int kFewestPictures = 10;
  int64_t pictures = 0;
  int64_t picture_bytes = -1;
  int64_t array_bytes = -1;
  for (const Entry& file : files) {
    if (is_picture(file)) {
      ++pictures;
      picture_bytes += 1 + file.size;
    } else if (array_format(file.name) != ArrayFormat::none) {
      array_bytes += 1 + file.size;
    }
  }
  return pictures < kFewestPictures && array_bytes > picture_bytes;
}

template <typename Work>
auto naming(const std::string& key, const Work& work) {
  try {
    return work();
  } catch (const InputError& error) {
    throw InputError("{}: {}", key, error.what());
  } catch (const fs::filesystem_error& error) {
    throw InputError("{}: cannot read {}: {}", key, error.path1().string(), error.code().message());
  }
}

void add_text(Digest& digest, const std::string& text) {
  digest.add(text.c_str(), text.size() + 1);
}

}  // namespace

Source::Source(const LoadOptions& options) : options_(options) {
  if (options.path != "builtin") naming(options.key, [&] { locate(); });
}

void Source::locate() {
  if (const auto fetched = fetched_path(options_.path, options_.cache)) {
    if (std::error_code absent; !fs::exists(*fetched, absent)) {
      throw InputError(
          "\"{0}\" needs {1}, which is not there. Run `shape fetch {0}` on a node with "
          "a network, with the same setting for cache",
          options_.path, fetched->string());
    }
    path_ = *fetched;
  } else {
    path_ = existing_start(options_.path);
    hints_ = options_.path.substr(path_.native().size());
  }
  if (fs::is_directory(path_)) {
    on_disk_ = open_folder(path_, options_.threads)->list();
    return;
  }
  if (has_extension(path_.native(), kPickles)) {
    throw InputError("{} is a pickle, and those are never loaded; save it as .npy, .npz or HDF5",
                     path_.string());
  }
  on_disk_ = {entry_of(path_)};
  if (options_.labels && holds_one_array(path_)) {
    add_label_files(path_, parse_hints(hints_).labels, on_disk_);
  }
}

std::string Source::identity() const {
  std::error_code gone;
  Digest digest(EVP_sha256());
  add_text(digest, fs::canonical(path_, gone));
  add_text(digest, fmt::format("{} {} {} {}", options_.resolution, options_.limit, options_.labels,
                               hints_));
  return digest.finish();
}

std::string Source::version() const {
  Digest digest(EVP_sha256());
  for (const Entry& file : on_disk_) {
    add_text(digest, fmt::format("{} {} {}", file.size, file.modified, file.name));
  }
  return digest.finish();
}

int64_t Source::bytes() const {
  return std::transform_reduce(on_disk_.begin(), on_disk_.end(), int64_t{0}, std::plus(),
                               std::mem_fn(&Entry::size));
}

std::optional<ImageSet> Source::read(Split split, Storage& storage) {
  const Reading reading{options_, split, storage, remarks_};
  return naming(options_.key,
                [&] { return path_.empty() ? make_builtin(reading) : read_files(reading); });
}

std::optional<ImageSet> Source::read_files(const Reading& reading) const {
  ArrayHints hints = parse_hints(hints_);
  const bool is_folder = fs::is_directory(path_);
  if (!is_folder && array_format(path_.native()) != ArrayFormat::none) {
    if (holds_one_array(path_) && hints.images.empty()) hints.images = path_.filename();
    return read_arrays(*open_folder(folder_of(path_), 1), on_disk_, hints, reading);
  }
  const auto container = is_folder ? open_folder(path_, options_.threads) : open_archive(path_);
  std::vector<Entry> files = is_folder ? on_disk_ : container->list();
  if (!hints_.empty()) return read_arrays(*container, files, hints, reading);
  if (!find_cifar_batches(files, Split::training).empty()) {
    const std::vector<Entry> batches = find_cifar_batches(files, reading.split);
    if (batches.empty()) return std::nullopt;
    return read_cifar(*container, batches, reading);
  }
  if (is_mainly_arrays(files)) return read_arrays(*container, files, hints, reading);
  return read_image_files(*container, std::move(files), reading);
}

void Source::refuse(const NoRoom& cause) const {
  throw InputError("{}: {}. Make them smaller with data.resolution, or fewer with data.limit",
                   options_.key, cause.what());
}

}  // namespace shape::images
