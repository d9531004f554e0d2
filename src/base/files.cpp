#include "base/files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <random>
#include <vector>

#include "base/error.hpp"

namespace shape {
namespace fs = std::filesystem;
namespace {

constexpr std::string_view kUnpublished = ".shape-partial";

void sync_to_disk(const fs::path& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  const bool synced = descriptor >= 0 && sync_descriptor(descriptor);
  const int cause = errno;
  if (descriptor >= 0) close(descriptor);
  if (!synced) throw Error("cannot sync {}: {}", path.string(), std::strerror(cause));
}

/// A hidden name beside a file, whose own file is deleted unless it was renamed.
struct Sibling {
  explicit Sibling(const fs::path& of)
      : path(fs::absolute(of).replace_filename(
            fmt::format(".{:08x}{}", std::random_device{}(), kUnpublished))) {
    fs::create_directories(path.parent_path());
  }
  ~Sibling() { unlink(path.c_str()); }

  fs::path path;
};

void write_bytes(const fs::path& sibling, std::string_view bytes, const fs::path& name) {
  std::FILE* file = std::fopen(sibling.c_str(), "wbe");
  const bool written = file &&
                       (bytes.empty() || std::fwrite(bytes.data(), bytes.size(), 1, file) == 1) &&
                       std::fflush(file) == 0 && sync_descriptor(fileno(file));
  const int write_error = errno;
  const bool closed = file && std::fclose(file) == 0;
  if (written && closed) return;
  throw Error("cannot write {}: {}", name.string(), std::strerror(written ? errno : write_error));
}

}  // namespace

bool sync_descriptor(int descriptor) {
  // EINVAL means that the file system does not support fsync, as some do not for a directory.
  return fsync(descriptor) == 0 || errno == EINVAL;
}

std::string read_file(const fs::path& path, size_t most_bytes) {
  if (fs::is_directory(path)) throw InputError("{} is a folder, not a file", path.string());
  std::ifstream file(path, std::ios::binary);
  if (!file) throw InputError("cannot read {}: {}", path.string(), std::strerror(errno));
  // A pipe has no size to ask for.
  std::string bytes;
  std::array<char, 1 << 16> block;
  while (file.read(block.data(), block.size()).gcount() > 0) {
    bytes.append(block.data(), file.gcount());
    if (bytes.size() <= most_bytes) continue;
    throw InputError("{} is longer than the limit of {} bytes", path.string(), most_bytes);
  }
  return bytes;
}

void publish(const fs::path& path, const std::function<void(const fs::path&)>& write) {
  const Sibling sibling(path);
  write(sibling.path);
  sync_to_disk(sibling.path);
  fs::rename(sibling.path, path);
  sync_to_disk(sibling.path.parent_path());
}

void publish_bytes(const fs::path& path, std::string_view bytes) {
  publish(path, [&](const fs::path& sibling) { write_bytes(sibling, bytes, path); });
}

bool publish_if_absent(const fs::path& path, std::string_view bytes) {
  const Sibling sibling(path);
  write_bytes(sibling.path, bytes, path);
  if (link(sibling.path.c_str(), path.c_str()) == 0) return true;
  const int cause = errno;
  if (fs::exists(path)) return false;
  throw Error("cannot create {}: {}", path.string(), std::strerror(cause));
}

void link_or_copy(const fs::path& source, const fs::path& destination) {
  if (link(source.c_str(), destination.c_str()) != 0) fs::copy_file(source, destination);
}

bool has_same_content(const fs::path& first, const fs::path& second) {
  std::error_code error;
  if (fs::equivalent(first, second, error)) return true;
  const uintmax_t size = fs::file_size(first, error);
  if (error || fs::file_size(second, error) != size) return false;

  constexpr uintmax_t kChunkSize = 1 << 16;
  std::ifstream first_stream(first, std::ios::binary);
  std::ifstream second_stream(second, std::ios::binary);
  std::vector<char> first_chunk(kChunkSize);
  std::vector<char> second_chunk(kChunkSize);
  for (uintmax_t offset = 0; offset < size; offset += kChunkSize) {
    const std::streamsize count = std::min(kChunkSize, size - offset);
    if (!first_stream.read(first_chunk.data(), count) ||
        !second_stream.read(second_chunk.data(), count) || first_chunk != second_chunk) {
      return false;
    }
  }
  return true;
}

void publish_link(const fs::path& name, const fs::path& file) {
  if (!fs::exists(file)) {
    fs::remove(name);
  } else if (!has_same_content(name, file)) {
    publish(name, [&](const fs::path& sibling) { link_or_copy(file, sibling); });
  }
}

void remove_unpublished(const fs::path& folder) {
  if (!fs::exists(folder)) return;
  std::vector<fs::path> leftovers;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.path().extension() == kUnpublished) leftovers.push_back(entry.path());
  }
  for (const auto& path : leftovers) fs::remove(path);
}

}  // namespace shape
