#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "images/stream.hpp"

namespace shape::images {

/// A file in a container.
struct Entry {
  std::string name;  ///< its path from the container's root
  int64_t size = 0;
  int64_t position = 0;  ///< in an archive, the number of the member that holds its bytes
  bool broken_link = false;
  int64_t modified = 0;  ///< on disk, in nanoseconds
};

/// Some of the bytes of a file.
struct Piece {
  const Entry* file = nullptr;
  int64_t offset = 0;
  int64_t size = 0;
};

/// A tree of files: a folder, or an archive of one.
class Container {
 public:
  using Visit = std::function<void(size_t piece, std::string_view bytes)>;
  using VisitStream = std::function<void(const Entry& file, Stream& bytes)>;

  explicit Container(std::filesystem::path path) : path_(std::move(path)) {}
  virtual ~Container() = default;

  /// Every file that is not hidden, with links followed, in bytewise order of name.
  virtual std::vector<Entry> list() const = 0;

  /// Shows each piece to `visit`, in the order that suits the container, by the rules of
  /// run_jobs(). Pieces of one file must not overlap.
  virtual void read(std::span<const Piece> pieces, int threads, const Visit& visit) const = 0;

  /// For files too large to hold: shows them one by one, in the order that suits the container.
  virtual void stream(std::span<const Entry* const> files, const VisitStream& visit) const = 0;

  /// Whether describe() gives paths on disk.
  virtual bool is_folder() const = 0;

  const std::filesystem::path& path() const { return path_; }

  /// How messages refer to `file`.
  std::string describe(const Entry& file) const { return path_ / file.name; }

 private:
  std::filesystem::path path_;
};

std::unique_ptr<Container> open_folder(const std::filesystem::path& path, int threads);

/// A file on disk, as its folder would list it.
Entry entry_of(const std::filesystem::path& file);

/// A broken link may stand for a whole folder of images, so even one without an extension counts.
void refuse_broken_links(const Container& container, std::span<const Entry> files);

/// What an archive may hold, with each link counted as a copy of what it leads to.
struct ArchiveLimits {
  int64_t entries = 50'000'000;
  int64_t bytes = 1'000'000'000;  ///< or `expansion` times its own size, if that is more
  int64_t expansion = 500;
};

/// A zip file, or a plain or compressed tar file. It is never extracted.
std::unique_ptr<Container> open_archive(const std::filesystem::path& path,
                                        ArchiveLimits limits = {});

/// Shows each member of a zip file that arrives as a stream, as one inside an archive does.
void visit_zip(Stream& zip, const std::function<void(std::string_view name, Stream& bytes)>& visit);

/// Whether a file or folder of this name is the system's or a tool's, and not the user's.
inline bool is_hidden(const std::filesystem::path& name) {
  return (name.native().starts_with('.') && name != "..") || name == "__MACOSX";
}

}  // namespace shape::images
