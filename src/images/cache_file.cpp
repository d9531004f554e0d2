#include "images/cache_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <random>

#include <zlib.h>
#include <nlohmann/json.hpp>

#include "base/stop.hpp"

namespace shape::images {
namespace fs = std::filesystem;
namespace {

using Bytes = std::vector<uint8_t>;

struct Footer {
  int64_t pixel_bytes = 0;
  uint64_t checksum = 0;

  std::span<uint8_t> bytes() { return {reinterpret_cast<uint8_t*>(this), sizeof *this}; }
};

/// It is written and checked by system calls, which report a full or failing disk. Through a
/// mapping, that would be a signal. Only its owner may read it, as the images may be private.
class File {
 public:
  File(const fs::path& path, int flags)
      : path_(path), descriptor_(open(path.c_str(), flags | O_CLOEXEC, S_IRUSR | S_IWUSR)) {
    require(descriptor_ >= 0);
  }
  File(const File&) = delete;
  ~File() { close(descriptor_); }

  int64_t size() const { return lseek(descriptor_, 0, SEEK_END); }
  void sync() const { require(fsync(descriptor_) == 0); }

  void write(int64_t offset, std::span<const uint8_t> bytes) const {
    transfer(pwrite, offset, bytes);
  }
  void read(int64_t offset, std::span<uint8_t> bytes) const { transfer(pread, offset, bytes); }

  std::shared_ptr<const uint8_t> map(int64_t size) const {
    void* start = mmap(nullptr, size, PROT_READ, MAP_SHARED, descriptor_, 0);
    require(start != MAP_FAILED);
    return {static_cast<uint8_t*>(start), [size](uint8_t* bytes) { munmap(bytes, size); }};
  }

  void require(bool worked) const {
    if (!worked) throw NoRoom("{}: {}", path_.parent_path().string(), std::strerror(errno));
  }

 private:
  void transfer(const auto& call, int64_t offset, auto bytes) const {
    while (!bytes.empty()) {
      errno = EIO;  // what an early end means
      const ssize_t done = call(descriptor_, bytes.data(), bytes.size(), offset);
      require(done > 0);
      bytes = bytes.subspan(done);
      offset += done;
    }
  }

  fs::path path_;
  int descriptor_;
};

class FileStorage : public Storage {
 public:
  explicit FileStorage(const fs::path& folder)
      : path(folder / fmt::format("{}{:08x}", kPartialPrefix, std::random_device{}())),
        file(path, O_RDWR | O_CREAT | O_EXCL) {}
  ~FileStorage() override { unlink(path.c_str()); }

  void make_room(const ImageSet& form) override {
    std::error_code unknown;  // and then the room is boundless
    const double free = fs::space(path, unknown).available;
    require_room(form, free + file.size(), "the cache's disk", "free");
  }

  void write(int64_t offset, std::span<const uint8_t> bytes) override {
    throw_if_stopped();  // a job that is killed leaves its file behind
    file.write(offset, bytes);
  }

  void read(int64_t offset, std::span<uint8_t> bytes) const override { file.read(offset, bytes); }
  std::shared_ptr<const uint8_t> share() override { return file.map(file.size()); }

  const fs::path path;
  const File file;
};

/// Of the description and up to 1 GiB of the pixels, evenly spread, as every load repeats it.
uint64_t checksum(const File& file, int64_t pixel_bytes, const Bytes& description) {
  constexpr int64_t kBlock = 1 << 18;
  constexpr int64_t kMostBytes = 1 << 30;
  const int64_t stride = (pixel_bytes + kMostBytes - 1) / kMostBytes * kBlock;
  uint64_t sum = crc32_z(0, description.data(), description.size());
  Bytes block;
  for (int64_t offset = 0; offset < pixel_bytes; offset += stride) {
    block.resize(std::min(kBlock, pixel_bytes - offset));
    file.read(offset, block);
    sum = crc32_z(sum, block.data(), block.size());
  }
  return sum;
}

auto fields_of(Decoded& set, std::vector<Remarks::Remark>& remarks) {
  ImageSet& form = set.form;
  return std::tie(form.count, form.height, form.width, form.channels, form.floats, form.labels,
                  set.fingerprint, set.mean, set.deviation, remarks);
}

std::optional<Decoded> read_sound(const File& file, Remarks& remarks) {
  constexpr int64_t kDescriptionBytes = 1 << 20;  // beside labels, of at most 5 bytes an image
  Footer footer;
  const int64_t end = file.size() - std::ssize(footer.bytes());
  if (end <= 0) return std::nullopt;
  file.read(end, footer.bytes());
  if (footer.pixel_bytes <= 0 || footer.pixel_bytes >= end ||
      end - footer.pixel_bytes > kDescriptionBytes + 5 * footer.pixel_bytes) {
    return std::nullopt;
  }
  Bytes description(end - footer.pixel_bytes);
  file.read(footer.pixel_bytes, description);
  if (checksum(file, footer.pixel_bytes, description) != footer.checksum) return std::nullopt;

  Decoded set{.pixels = file.map(footer.pixel_bytes)};
  std::vector<Remarks::Remark> said;
  const auto json = nlohmann::json::from_cbor(description);
  std::apply([&, i = 0](auto&... field) mutable { (json.at(i++).get_to(field), ...); },
             fields_of(set, said));
  for (const auto& remark : said) remarks.add(remark);
  return set;
}

}  // namespace

std::optional<Decoded> read_cache_file(const fs::path& path, Remarks& remarks) {
  if (std::error_code absent; !fs::exists(path, absent)) return std::nullopt;
  if (auto set = read_sound(File(path, O_RDONLY), remarks)) return set;
  log::warn("{} is damaged, so the data are decoded again", path.string());
  unlink(path.c_str());
  return std::nullopt;
}

Decoded write_cache_file(const fs::path& path, const MakeSet& make, Remarks& remarks) {
  FileStorage storage(path.parent_path());
  const File& file = storage.file;
  Decoded set = make(storage);

  std::vector<Remarks::Remark> said = remarks.all();
  const Bytes description = nlohmann::json::to_cbor(fields_of(set, said));
  Footer footer{file.size(), checksum(file, file.size(), description)};
  file.write(file.size(), description);
  file.write(file.size(), footer.bytes());
  file.sync();
  if (link(storage.path.c_str(), path.c_str()) == 0) return set;
  // A rival was first, and ranks should share its pages. Failing that, this file serves one job.
  return read_cache_file(path, remarks).value_or(set);
}

}  // namespace shape::images
