#include "images/storage.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

namespace shape::images {
namespace {

double bytes_needed(const ImageSet& form) {
  return static_cast<double>(form.count) * form.image_bytes();
}

/// The other threads wait while the set grows, and most of that is page faults.
void prefer_huge_pages(std::vector<uint8_t>& bytes) {
  void* start = bytes.data();
  size_t size = bytes.capacity();
  if (std::align(sysconf(_SC_PAGESIZE), 1, start, size)) madvise(start, size, MADV_HUGEPAGE);
}

}  // namespace

void Storage::require_room(const ImageSet& form, double bytes, std::string_view owner,
                           std::string_view room) {
  if (bytes_needed(form) <= bytes) return;
  throw NoRoom("{} images of {} × {} need at least {:.1f} GB, and {} has {:.1f} GB {}", form.count,
               form.width, form.height, bytes_needed(form) / 1e9, owner, bytes / 1e9, room);
}

double machine_bytes() {
  return static_cast<double>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
}

void MemoryStorage::make_room(const ImageSet& form) {
  require_room(form, most_bytes_, "this machine", "of memory");
  // Room for colour takes no memory until it is written, and lets a grey set widen in place.
  const double needed = bytes_needed(form);
  const bool may_widen = form.channels == 1 && !form.floats && 3 * needed <= most_bytes_;
  try {
    bytes_.reserve(may_widen ? 3 * needed : needed);
  } catch (const std::bad_alloc&) {
    throw NoRoom("this job may not have the {:.1f} GB of memory that the set needs", needed / 1e9);
  }
  prefer_huge_pages(bytes_);
}

void MemoryStorage::write(int64_t offset, std::span<const uint8_t> bytes) {
  // The set grows as images arrive, so a refusal of the next one comes before memory is spent.
  bytes_.resize(std::max(bytes_.size(), offset + bytes.size()));
  std::ranges::copy(bytes, bytes_.begin() + offset);
}

void MemoryStorage::read(int64_t offset, std::span<uint8_t> bytes) const {
  std::copy_n(bytes_.begin() + offset, bytes.size(), bytes.begin());
}

std::shared_ptr<const uint8_t> MemoryStorage::share() {
  const auto bytes = std::make_shared<std::vector<uint8_t>>(release());
  return {bytes, bytes->data()};
}

}  // namespace shape::images
