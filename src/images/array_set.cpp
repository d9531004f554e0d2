#include "images/array_set.hpp"

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <set>

#include <fmt/ranges.h>

#include "base/error.hpp"
#include "images/array_block.hpp"
#include "images/array_files.hpp"
#include "images/classes.hpp"
#include "images/collector.hpp"
#include "images/jobs.hpp"

namespace shape::images {
namespace {

constexpr int64_t kBlockBytes = 8 << 20;
constexpr int64_t kLargestBlockBytes = 128 << 20;

std::vector<Array> list_arrays(const Container& container, std::span<const Entry> files,
                               int threads) {
  std::vector<const Entry*> chosen;
  for (const Entry& file : files) {
    // torchvision keeps each download beside what it unpacks to.
    const bool is_unpacked =
        file.name.ends_with(".gz") &&
        std::ranges::binary_search(files, file.name.substr(0, file.name.size() - 3), {},
                                   &Entry::name);
    if (array_format(file.name) != ArrayFormat::none && !is_unpacked) chosen.push_back(&file);
  }
  std::mutex mutex;
  std::vector<Array> arrays;
  visit_arrays(container, chosen, threads, [&](const Array& array, const ReadSlab&, int) {
    const std::scoped_lock lock(mutex);
    arrays.push_back(array);
  });
  std::ranges::sort(arrays, {}, [](const Array& a) { return std::tie(a.file, a.member); });
  return arrays;
}

/// One pass over the files of `arrays`. `visit` is given an index into those.
void revisit(const Container& container, const Arrays& arrays, int threads,
             const std::function<void(size_t, const ReadSlab&, int threads)>& visit) {
  std::map<std::pair<const Entry*, std::string>, size_t> indices;
  std::set<const Entry*> files;
  for (size_t i = 0; i < arrays.size(); ++i) {
    indices[{arrays[i]->file, arrays[i]->member}] = i;
    files.insert(arrays[i]->file);
  }
  const auto require_same = [](bool same) {
    if (!same) throw InputError("an array changed while being read, or two have one name");
  };
  std::atomic<size_t> seen = 0;
  visit_arrays(container, std::vector(files.begin(), files.end()), threads,
               [&](const Array& array, const ReadSlab& read, int own_threads) {
                 const auto found = indices.find({array.file, array.member});
                 if (found == indices.end()) return;
                 require_same(array == *arrays[found->second]);
                 ++seen;
                 visit(found->second, read, own_threads);
               });
  require_same(seen == arrays.size() && seen == indices.size());
}

/// One array's part in the set.
struct Shard {
  const Array& array;
  Layout layout;
  int64_t first = 0;  ///< of the available images, its first
  int64_t next = 0;   ///< the indices in the set that it has yet to fill
  int64_t end = 0;

  int64_t count() const { return layout.length('N'); }

  /// As in Fortran order. Each block then takes a pass over the file.
  bool is_scattered() const { return array.stretches(layout.axis('N')) > 1; }

  /// Where a block that starts at `image` may end. Blocks hold whole chunks if they can.
  int64_t block_end(int64_t image) const {
    const int64_t image_bytes = static_cast<int64_t>(array.elements()) / count() * array.type.bytes;
    const int64_t most = std::max<int64_t>(kLargestBlockBytes / image_bytes, 1);
    if (is_scattered()) return image + most;
    const int64_t chunks = std::max<int64_t>(kBlockBytes / image_bytes / array.chunk_rows, 1);
    const int64_t length = std::min(chunks * array.chunk_rows, most);
    return (image / length + 1) * length;
  }
};

/// Notices numbers that were probably meant as pictures.
class PixelWatch {
 public:
  void see(const Field& field) {
    if (!all_whole_) return;
    if (!std::ranges::all_of(field.pixels, is_level)) all_whole_ = false;
    if (std::ranges::max(field.pixels) > 1) above_one_ = true;
  }

  bool saw_pictures() const { return all_whole_ && above_one_; }

 private:
  std::atomic<bool> all_whole_ = true;
  std::atomic<bool> above_one_ = false;
};

void read_block(Shard& shard, const ReadSlab& read, bool as_pixels, int threads,
                Collector& collector, PixelWatch& watch) {
  const auto image_at = [&](int64_t index) { return collector.source_of(index) - shard.first; };
  const int64_t begin = shard.next;
  const int64_t first = image_at(begin);
  shard.next = collector.index_from(shard.first + std::min(shard.block_end(first), shard.count()));
  const Slab slab{shard.layout.axis('N'), first, image_at(shard.next - 1) + 1 - first};
  const Block block(shard.array, shard.layout, slab, read(slab));

  const std::string name = shard.array.name();
  run_jobs(shard.next - begin, threads, [&](size_t job) {
    return [&, index = begin + job] {
      if (as_pixels || shard.array.type.is_byte()) {
        return collector.add(index, block.image(image_at(index)), name);
      }
      Field field = block.field(image_at(index));
      watch.see(field);
      collector.add(index, std::move(field), name);
    };
  });
}

void read_images(const Container& container, std::vector<Shard>& shards, const ArrayHints& hints,
                 const Reading& reading, Collector& collector) {
  PixelWatch watch;
  while (true) {
    std::vector<Shard*> unfinished;
    Arrays arrays;
    for (Shard& shard : shards) {
      if (shard.next == shard.end) continue;
      unfinished.push_back(&shard);
      arrays.push_back(&shard.array);
    }
    if (arrays.empty()) break;
    revisit(container, arrays, reading.options.threads,
            [&](size_t i, const ReadSlab& read, int threads) {
              Shard& shard = *unfinished[i];
              do {
                read_block(shard, read, hints.pixels, threads, collector, watch);
              } while (shard.next < shard.end && !shard.is_scattered());
            });
  }
  if (!watch.saw_pictures()) return;
  reading.remarks.warn(
      "{} holds whole numbers from 0 to 255, but not as uint8, so they count as measurements. If "
      "they are pictures, add :pixels to the path",
      reading.options.path);
}

std::vector<int> classes_of_files(const Container& container, std::span<const Shard> shards) {
  std::vector<Entry> files;
  for (const Shard& shard : shards) files.push_back(*shard.array.file);
  std::vector<int> classes;
  for (size_t i = 0; const int label : classes_by_folder(container, files)) {
    classes.insert(classes.end(), shards[i++].count(), label);
  }
  return classes;
}

std::vector<int> read_classes(const Container& container, std::span<const Shard> shards,
                              const Arrays& labels, int threads) {
  for (size_t i = 0; i < shards.size(); ++i) {
    const Array& array = *labels[i];
    const int64_t count = shards[i].count();
    if (array.elements() == count && (count <= 1 || std::ranges::max(array.shape) == count))
      continue;
    throw InputError("{} has the shape ({}), but {} needs one label for each of its {} images",
                     array.name(), fmt::join(array.shape, ", "), shards[i].array.name(), count);
  }
  std::vector<std::vector<double>> parts(labels.size());
  revisit(container, labels, threads, [&](size_t i, const ReadSlab& read, int) {
    if (shards[i].count() > 0) parts[i] = to_labels(*labels[i], read({}));
  });
  std::vector<double> values;
  for (const auto& part : parts) values.insert(values.end(), part.begin(), part.end());
  return classes_by_value(values);
}

}  // namespace

std::optional<ImageSet> read_arrays(const Container& container, std::span<const Entry> files,
                                    const ArrayHints& hints, const Reading& reading) {
  const LoadOptions& options = reading.options;
  refuse_broken_links(container, files);
  const std::vector<Array> all = list_arrays(container, files, options.threads);
  const Arrays images = choose_images(container, all, hints, reading);
  if (images.empty()) return std::nullopt;

  std::vector<Shard> shards;
  int64_t available = 0;
  for (Layout& layout : find_layouts(images, hints)) {
    shards.push_back({*images[shards.size()], std::move(layout), available});
    available += shards.back().count();
  }
  if (available == 0) throw InputError("{} holds no images", images[0]->name());
  if (reading.split == Split::training) {
    reading.remarks.info("reading {} as {}{}", images[0]->name(), shards[0].layout.axes,
                         shards.size() > 1 ? fmt::format(", and {} more", shards.size() - 1) : "");
  }

  Collector collector(available, reading);
  for (Shard& shard : shards) {
    shard.next = collector.index_from(shard.first);
    shard.end = collector.index_from(shard.first + shard.count());
  }
  if (options.labels) {
    const Arrays labels = choose_labels(all, images, hints);
    collector.label_all(labels.empty() ? classes_of_files(container, shards)
                                       : read_classes(container, shards, labels, options.threads));
  }
  read_images(container, shards, hints, reading, collector);
  return collector.finish();
}

}  // namespace shape::images
