#include "images/cifar.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "images/collector.hpp"

namespace shape::images {
namespace fs = std::filesystem;
namespace {

constexpr int kSide = 32;
constexpr int kPlane = kSide * kSide;
constexpr int64_t kRecordsPerPiece = 256;

/// A record is its labels, a byte each, and then the red, green and blue planes.
struct Layout {
  std::string_view name;
  int labels = 0;
  int classes = 0;
  size_t batches = 0;

  int64_t record_bytes() const { return labels + 3 * kPlane; }
};

constexpr Layout kCifar10{"CIFAR-10", 1, 10, 5};
constexpr Layout kCifar100{"CIFAR-100", 2, 100, 1};

const Layout& layout_of(const Entry& batch) {
  return batch.name.ends_with("train.bin") || batch.name.ends_with("test.bin") ? kCifar100
                                                                               : kCifar10;
}

void check_batches(const Container& container, std::span<const Entry> batches, Remarks& remarks) {
  const Entry& first = batches.front();
  const Layout& layout = layout_of(first);
  for (const Entry& batch : batches) {
    if (&layout_of(batch) != &layout ||
        fs::path(batch.name).parent_path() != fs::path(first.name).parent_path()) {
      throw InputError("{} holds two CIFAR sets, {} and {}; name the folder of one",
                       container.path().string(), first.name, batch.name);
    }
    if (batch.size == 0 || batch.size % layout.record_bytes() != 0) {
      throw InputError("{} is cut short or is not {}: it has {} bytes, and a record has {}",
                       container.describe(batch), layout.name, batch.size, layout.record_bytes());
    }
  }
  if (batches.size() < layout.batches && !first.name.ends_with("test_batch.bin")) {
    remarks.warn("{} holds only {} of the {} training batches of {}", container.path().string(),
                 batches.size(), layout.batches, layout.name);
  }
}

Image interleave(std::string_view planes) {
  Image image = blank_image(kSide, kSide, 3);
  uint8_t* out = image.pixels.data();
  for (int i = 0; i < kPlane; ++i) {
    for (int c = 0; c < 3; ++c) *out++ = planes[c * kPlane + i];
  }
  return image;
}

}  // namespace

std::vector<Entry> find_cifar_batches(std::span<const Entry> files, Split split) {
  // "train.bin" is a common name, so it takes more than that to be CIFAR-100.
  const bool has_cifar100_labels = std::ranges::any_of(
      files, [](const Entry& file) { return file.name.ends_with("fine_label_names.txt"); });
  std::vector<Entry> batches;
  for (const Entry& file : files) {
    if (!file.name.ends_with(".bin")) continue;
    const std::string stem = fs::path(file.name).stem();
    const bool fits_cifar100 = file.size > 0 && file.size % kCifar100.record_bytes() == 0;
    const bool test = split == Split::test;
    if (stem.starts_with(test ? "test_batch" : "data_batch_") ||
        (stem == (test ? "test" : "train") && (has_cifar100_labels || fits_cifar100))) {
      batches.push_back(file);
    }
  }
  return batches;
}

ImageSet read_cifar(const Container& container, std::span<const Entry> batches,
                    const Reading& reading) {
  check_batches(container, batches, reading.remarks);
  const Layout& layout = layout_of(batches.front());
  const int64_t record_bytes = layout.record_bytes();
  int64_t total_bytes = 0;
  for (const Entry& batch : batches) total_bytes += batch.size;
  Collector collector(total_bytes / record_bytes, reading);

  // A batch can be as large as the whole set, so it is read in pieces.
  struct Share {
    int64_t first_record, first_index, end_index;
  };
  std::vector<Piece> pieces;
  std::vector<Share> shares;
  int64_t record = 0;
  int64_t index = 0;
  for (const Entry& batch : batches) {
    for (int64_t offset = 0; offset < batch.size; offset += kRecordsPerPiece * record_bytes) {
      const int64_t size = std::min(kRecordsPerPiece * record_bytes, batch.size - offset);
      Share share{record, index, index};
      record += size / record_bytes;
      index = collector.index_from(record);
      share.end_index = index;
      if (share.first_index == share.end_index) continue;
      pieces.push_back({&batch, offset, size});
      shares.push_back(share);
    }
  }

  container.read(pieces, reading.options.threads, [&](size_t piece, std::string_view bytes) {
    const std::string name = container.describe(*pieces[piece].file);
    const Share& share = shares[piece];
    for (int64_t i = share.first_index; i < share.end_index; ++i) {
      const int64_t start = (collector.source_of(i) - share.first_record) * record_bytes;
      const uint8_t label = bytes[start + layout.labels - 1];
      if (label >= layout.classes) {
        throw InputError("{} is damaged or is not {}: it has the label {}", name, layout.name,
                         label);
      }
      collector.label(i, label);
      collector.add(i, interleave(bytes.substr(start + layout.labels)), name);
    }
  });
  return collector.finish();
}

}  // namespace shape::images
