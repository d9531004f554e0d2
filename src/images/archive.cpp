#include <algorithm>
#include <array>
#include <clocale>
#include <map>
#include <numeric>
#include <optional>
#include <ranges>
#include <tuple>

#include <archive.h>
#include <archive_entry.h>

#include "base/error.hpp"
#include "images/container.hpp"
#include "images/jobs.hpp"

namespace shape::images {
namespace fs = std::filesystem;
namespace {

constexpr size_t kMostPathBytes = 4096;
constexpr int kMostLinksInARow = 40;

// libarchive's full list has filters that start other programs, chosen by the file's contents.
constexpr int kFilters[] = {ARCHIVE_FILTER_GZIP, ARCHIVE_FILTER_BZIP2, ARCHIVE_FILTER_COMPRESS,
                            ARCHIVE_FILTER_LZMA, ARCHIVE_FILTER_XZ,    ARCHIVE_FILTER_LZIP,
                            ARCHIVE_FILTER_LZOP, ARCHIVE_FILTER_LZ4,   ARCHIVE_FILTER_ZSTD};

/// Holds a listing to the limits. It goes by headers, so it refuses before their data are expanded.
class Allowance {
 public:
  Allowance(const fs::path& path, ArchiveLimits limits) : path_(path), limits_(limits) {
    std::error_code no_file;
    const int64_t size = fs::file_size(path, no_file);
    limits_.bytes = std::max(limits.bytes, limits.expansion * size);
  }

  void add_entry(std::string_view name, int64_t size) {
    constexpr int64_t kHeaderBytes = 512;
    check_path(name);
    if (++entries_ > limits_.entries) refuse(fmt::format("{} entries", limits_.entries));
    check_bytes(size);  // or the sum could overflow
    check_bytes(bytes_ += kHeaderBytes + std::ssize(name) + size);
  }

  void check_path(std::string_view name) const {
    if (name.size() > kMostPathBytes) refuse(fmt::format("{} bytes in a path", kMostPathBytes));
  }

  bool allows(int64_t bytes) const { return bytes <= limits_.bytes; }

  void check_bytes(int64_t bytes) const {
    if (allows(bytes)) return;
    refuse(fmt::format("{:.3g} GB that one of its size may expand to", limits_.bytes / 1e9));
  }

 private:
  void refuse(std::string_view limit) const {
    throw InputError("the archive {} is over the limit of {}; if you trust it, unpack it", path_,
                     limit);
  }

  std::string path_;
  ArchiveLimits limits_;
  int64_t entries_ = 0;
  int64_t bytes_ = 0;
};

using Reader = std::unique_ptr<archive, decltype(&archive_read_free)>;

int read_header(archive* reader, archive_entry*& member) {
  // libarchive converts names to the thread's locale, and the default one has no accents.
  static const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t usual = uselocale(utf8);
  const int status = archive_read_next_header(reader, &member);
  uselocale(usual);
  if (status != ARCHIVE_OK && status != ARCHIVE_WARN) return status;
  return archive_entry_pathname(member) == nullptr ? ARCHIVE_FATAL : ARCHIVE_OK;
}

[[noreturn]] void refuse_damage(archive* reader) {
  const char* cause = archive_error_string(reader);
  throw InputError("it is damaged or cut short{}{}", cause ? ": " : "", cause ? cause : "");
}

/// The member whose header was read last.
class MemberStream : public Stream {
 public:
  explicit MemberStream(archive* reader) : reader_(reader) {}

  int64_t read(std::span<char> out) override {
    const int64_t size = archive_read_data(reader_, out.data(), out.size());
    if (size < 0) refuse_damage(reader_);
    return size;
  }

 private:
  archive* reader_;
};

/// Gives libarchive a stream. Exceptions must not pass through it.
struct Feed {
  Stream& stream;
  std::array<char, 1 << 16> block;

  static la_ssize_t read(archive* reader, void* self, const void** start) {
    Feed& feed = *static_cast<Feed*>(self);
    *start = feed.block.data();
    return guarded(reader, [&] { return feed.stream.read(feed.block); });
  }

  static la_int64_t skip(archive* reader, void* self, la_int64_t size) {
    return guarded(reader, [&] { return static_cast<Feed*>(self)->stream.skip(size); });
  }

  static int64_t guarded(archive* reader, const std::function<int64_t()>& work) {
    try {
      return work();
    } catch (const std::exception& error) {
      archive_set_error(reader, EIO, "%s", error.what());
      return ARCHIVE_FATAL;
    }
  }
};

/// One pass over an archive. Compressed archives can be read forwards only.
class Pass {
 public:
  Pass(const fs::path& path, const Allowance& allowance) : path_(path), allowance_(allowance) {
    constexpr size_t kBlock = 1 << 16;
    for (const int filter : kFilters) archive_read_support_filter_by_code(stream_.get(), filter);
    archive_read_support_format_raw(stream_.get());
    archive_read_support_format_tar(archive_.get());
    archive_read_support_format_zip_seekable(archive_.get());
    archive_entry* whole = nullptr;
    int status = archive_read_open_filename(stream_.get(), path.c_str(), kBlock);
    if (status == ARCHIVE_OK) status = archive_read_next_header(stream_.get(), &whole);
    if (status == ARCHIVE_OK) {
      status = archive_filter_code(stream_.get(), 0) == ARCHIVE_FILTER_NONE
                   ? archive_read_open_filename(archive_.get(), path.c_str(), kBlock)
                   : archive_read_open(archive_.get(), this, nullptr, expand, nullptr);
    }
    if (status != ARCHIVE_OK) {
      throw InputError("{} is not a folder, nor a whole tar or zip archive: {}", path_, cause());
    }
  }

  int64_t position() const { return position_; }

  /// The next member, or null at the end.
  archive_entry* next() {
    archive_entry* member = nullptr;
    const int status = read_header(archive_.get(), member);
    allowance_.check_bytes(expanded_);
    if (status == ARCHIVE_EOF) return nullptr;
    if (status != ARCHIVE_OK) {
      throw InputError("the archive {} is damaged or cut short: {}", path_, cause());
    }
    ++position_;
    offset_ = 0;
    return member;
  }

  MemberStream go_to(const Entry& file) {
    while (position_ < file.position) {
      if (next() == nullptr) throw InputError("the archive {} shrank while being read", path_);
    }
    return MemberStream(archive_.get());
  }

  std::string read(const Piece& piece) {
    go_to(*piece.file);
    while (offset_ < piece.offset) take(*piece.file, std::min(piece.offset - offset_, kStride));
    return take(*piece.file, piece.size);
  }

 private:
  static constexpr int64_t kStride = 1 << 20;

  /// A tar header can understate what follows it, so the expanded bytes are counted on their way.
  static la_ssize_t expand(archive* /*reader*/, void* self, const void** block) {
    Pass& pass = *static_cast<Pass*>(self);
    size_t size = 0;
    const int status = archive_read_data_block(pass.stream_.get(), block, &size, &pass.expanded_);
    if (status == ARCHIVE_EOF) return 0;
    return status == ARCHIVE_OK && pass.allowance_.allows(pass.expanded_) ? la_ssize_t(size) : -1;
  }

  /// The size is only what a header claims, so the buffer grows as the bytes arrive.
  std::string take(const Entry& file, int64_t size) {
    std::string bytes;
    do {
      const int64_t held = std::ssize(bytes);
      const int64_t more = std::min(size - held, kStride + 3 * held);
      offset_ += more;
      // A zip member's checksum is compared only by a read that runs into its end.
      bytes.resize(held + more + (offset_ == file.size ? 1 : 0));
      if (archive_read_data(archive_.get(), &bytes[held], bytes.size() - held) != more) {
        throw InputError("cannot read {}/{}: {}", path_, file.name, cause());
      }
      bytes.resize(held + more);
    } while (std::ssize(bytes) < size);
    return bytes;
  }

  std::string_view cause() const {
    const char* text = archive_error_string(stream_.get());
    if (text == nullptr) text = archive_error_string(archive_.get());
    return text != nullptr ? text : "its data is damaged";
  }

  std::string path_;
  const Allowance& allowance_;
  Reader stream_{archive_read_new(), archive_read_free};  ///< undoes a tar file's compression
  Reader archive_{archive_read_new(), archive_read_free};
  la_int64_t expanded_ = 0;
  int64_t position_ = -1;
  int64_t offset_ = 0;
};

using Files = std::map<std::string, Entry>;
using Links = std::map<std::string, std::string>;

/// `path` with no "./" and no final slash. The root is "".
std::string tidy(const fs::path& path) {
  std::string name = path.lexically_normal();
  if (name.ends_with('/')) name.pop_back();
  return name == "." ? "" : name;
}

/// The part of `map` whose keys are paths inside `folder`.
auto inside(const auto& map, const std::string& folder) {
  constexpr char kAfterSlash = '/' + 1;
  return std::ranges::subrange(map.lower_bound(folder + '/'),
                               map.lower_bound(folder + kAfterSlash));
}

/// Lists what `target` holds under `name` too. Fails if that is not known, or not yet.
bool follow(const std::string& name, const std::string& target, const Links& pending, Files& files,
            Allowance& allowance) {
  const auto add = [&](const std::string& path, const Entry& file) {
    allowance.add_entry(path, file.size);
    files[path] = file;
  };
  const bool is_loop = target.empty() || name.starts_with(target + '/');
  if (is_loop) return true;
  if (const auto file = files.find(target); file != files.end()) {
    add(name, file->second);
    return true;
  }
  if (!inside(pending, target).empty()) return false;
  const auto held = inside(files, target);
  const Files copies(held.begin(), held.end());
  for (const auto& [path, file] : copies) add(name + path.substr(target.size()), file);
  return !copies.empty();
}

void follow_all(Links pending, Files& files, Allowance& allowance) {
  // Links can lead to links, so it may take several rounds.
  for (int round = 0; round < kMostLinksInARow; ++round) {
    for (auto link = pending.begin(); link != pending.end();) {
      const bool done = follow(link->first, link->second, pending, files, allowance);
      link = done ? pending.erase(link) : std::next(link);
    }
  }
  for (const auto& [name, target] : pending) files[name] = {.broken_link = true};
}

class Archive : public Container {
 public:
  Archive(const fs::path& path, ArchiveLimits limits) : Container(path), limits_(limits) {}

  std::vector<Entry> list() const override {
    Files files;
    Links links;
    Allowance allowance(path(), limits_);
    Pass pass(path(), allowance);
    while (archive_entry* member = pass.next()) {
      allowance.add_entry(archive_entry_pathname(member), archive_entry_size(member));
      const std::string name = tidy(fs::path(archive_entry_pathname(member)).relative_path());
      if (const char* twin = archive_entry_hardlink(member)) {
        allowance.check_path(twin);
        links[name] = tidy(fs::path(twin).relative_path());
      } else if (const char* target = archive_entry_symlink(member)) {
        allowance.check_path(target);
        links[name] = tidy(fs::path(name).parent_path() / target);
      } else if (archive_entry_filetype(member) == AE_IFREG) {
        files[name] = {.size = archive_entry_size(member), .position = pass.position()};
      }
    }
    follow_all(std::move(links), files, allowance);

    std::vector<Entry> visible;
    visible.reserve(files.size());
    for (const auto& [name, file] : files) {
      if (std::ranges::any_of(fs::path(name), is_hidden)) continue;
      visible.emplace_back(file).name = name;
    }
    return visible;
  }

  void read(std::span<const Piece> pieces, int threads, const Visit& visit) const override {
    const auto place = [&](size_t i) {
      return std::tuple(pieces[i].file->position, pieces[i].offset);
    };
    std::vector<size_t> order(pieces.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, place);

    const Allowance allowance(path(), limits_);
    Pass pass(path(), allowance);
    std::shared_ptr<const std::string> bytes;
    run_jobs(order.size(), threads, [&](size_t turn) {
      const size_t i = order[turn];
      const bool linked_to_last = turn > 0 && place(i) == place(order[turn - 1]);
      if (!linked_to_last) bytes = std::make_shared<const std::string>(pass.read(pieces[i]));
      return [&visit, i, bytes] { visit(i, *bytes); };
    });
  }

  void stream(std::span<const Entry* const> files, const VisitStream& visit) const override {
    std::vector order(files.begin(), files.end());
    std::ranges::stable_sort(order, {}, &Entry::position);
    const Allowance allowance(path(), limits_);
    std::optional<Pass> pass;
    for (const Entry* file : order) {
      const bool linked_to_last = pass && pass->position() == file->position;
      if (!pass || linked_to_last) pass.emplace(path(), allowance);
      MemberStream bytes = pass->go_to(*file);
      visit(*file, bytes);
    }
  }

  bool is_folder() const override { return false; }

 private:
  ArchiveLimits limits_;
};

}  // namespace

std::unique_ptr<Container> open_archive(const fs::path& path, ArchiveLimits limits) {
  return std::make_unique<Archive>(path, limits);
}

void visit_zip(Stream& zip, const std::function<void(std::string_view, Stream&)>& visit) {
  Feed feed{zip};
  const Reader reader(archive_read_new(), archive_read_free);
  archive_read_support_format_zip_streamable(reader.get());
  int status = archive_read_open2(reader.get(), &feed, nullptr, Feed::read, Feed::skip, nullptr);
  archive_entry* member = nullptr;
  while (status == ARCHIVE_OK && (status = read_header(reader.get(), member)) == ARCHIVE_OK) {
    MemberStream bytes(reader.get());
    visit(archive_entry_pathname(member), bytes);
  }
  if (status != ARCHIVE_EOF) refuse_damage(reader.get());
  zip.skip(INT64_MAX);  // for the checksum of an archive round it
}

}  // namespace shape::images
