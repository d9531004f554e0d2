#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <map>
#include <ranges>

#include "base/error.hpp"
#include "images/container.hpp"
#include "images/jobs.hpp"

namespace shape::images {
namespace fs = std::filesystem;
namespace {

// Links to folders of links multiply: 30 small folders can make a thousand million paths.
constexpr int kMostPathsToAFolder = 10'000;

/// `trail` holds the real paths of the folders that led here, so that a loop of links ends.
void walk(const fs::path& folder, const std::string& prefix, std::vector<fs::path> trail,
          std::map<std::string, int>& visits, std::vector<Entry>& files) {
  const fs::path real = fs::canonical(folder);
  if (std::ranges::find(trail, real) != trail.end()) return;
  trail.push_back(real);
  if (++visits[real] > kMostPathsToAFolder) {
    throw InputError("links lead to {} by more than the limit of {} paths", real.string(),
                     kMostPathsToAFolder);
  }

  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const fs::path leaf = entry.path().filename();
    if (is_hidden(leaf)) continue;
    const std::string name = prefix + leaf.string();
    std::error_code unreachable;
    if (entry.is_regular_file(unreachable)) {
      files.push_back({.name = name});
    } else if (entry.is_directory(unreachable)) {
      walk(entry.path(), name + '/', trail, visits, files);
    } else if (unreachable) {
      files.push_back({.name = name, .broken_link = true});
    }
  }
}

void measure_file(const fs::path& path, Entry& file) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) {
    throw InputError("cannot read {}: {}", path.string(), std::strerror(errno));
  }
  file.size = status.st_size;
  file.modified = status.st_mtim.tv_sec * uint64_t{1'000'000'000} + status.st_mtim.tv_nsec;
}

class FileStream : public Stream {
 public:
  FileStream(const std::string& path, int64_t size) : file_(path, std::ios::binary), left_(size) {
    if (!file_) throw InputError("cannot read {}: {}", path, std::strerror(errno));
  }

  int64_t read(std::span<char> out) override {
    if (file_.read(out.data(), std::ssize(out)).bad()) throw InputError("{}", std::strerror(errno));
    left_ -= file_.gcount();
    return file_.gcount();
  }

  int64_t skip(int64_t size) override {
    size = std::max<int64_t>(std::min(size, left_), 0);
    if (size > 0) file_.seekg(size, std::ios::cur);
    left_ -= size;
    return size;
  }

 private:
  std::ifstream file_;
  int64_t left_;
};

class Folder : public Container {
 public:
  Folder(const fs::path& path, int threads) : Container(path), threads_(threads) {}

  std::vector<Entry> list() const override {
    std::vector<Entry> files;
    try {
      std::map<std::string, int> visits;
      walk(path(), "", {}, visits, files);
      measure(files);
    } catch (const fs::filesystem_error& error) {
      throw InputError("cannot read {}: {}", error.path1().string(), error.code().message());
    }
    std::ranges::sort(files, {}, &Entry::name);
    return files;
  }

  void read(std::span<const Piece> pieces, int threads, const Visit& visit) const override {
    // The reading is inside the job, because on a cluster's file system it is the slow part.
    run_jobs(pieces.size(), threads,
             [&](size_t i) { return [&, i] { visit(i, bytes_of(pieces[i])); }; });
  }

  void stream(std::span<const Entry* const> files, const VisitStream& visit) const override {
    for (const Entry* file : files) {
      FileStream bytes(describe(*file), file->size);
      visit(*file, bytes);
    }
  }

  bool is_folder() const override { return true; }

 private:
  /// Asking for a file's size costs about as much as reading a small one.
  void measure(std::span<Entry> files) const {
    static constexpr size_t kAtOnce = 256;
    run_jobs((files.size() + kAtOnce - 1) / kAtOnce, threads_, [&](size_t job) {
      return [this, rest = files.subspan(job * kAtOnce)] {
        for (Entry& file : rest | std::views::take(kAtOnce)) {
          if (!file.broken_link) measure_file(describe(file), file);
        }
      };
    });
  }

  std::string bytes_of(const Piece& piece) const {
    const std::string name = describe(*piece.file);
    std::ifstream file(name, std::ios::binary);
    std::string bytes(piece.size, '\0');
    if (!file.seekg(piece.offset).read(bytes.data(), piece.size)) {
      throw InputError("cannot read {}: {}", name,
                       file.eof() ? "it shrank while being read" : std::strerror(errno));
    }
    return bytes;
  }

  int threads_;
};

}  // namespace

std::unique_ptr<Container> open_folder(const fs::path& path, int threads) {
  return std::make_unique<Folder>(path, threads);
}

Entry entry_of(const fs::path& file) {
  Entry entry{.name = file.filename()};
  measure_file(file, entry);
  return entry;
}

void refuse_broken_links(const Container& container, std::span<const Entry> files) {
  const auto link = std::ranges::find_if(files, &Entry::broken_link);
  if (link == files.end()) return;
  throw InputError("cannot read {}: it is a link to something that is not there",
                   container.describe(*link));
}

}  // namespace shape::images
