#include "images/cache_folder.hpp"

#include <unistd.h>

#include <array>
#include <chrono>
#include <fstream>

#include "images/cache_file.hpp"

// On a network file system, deleting a file ends the jobs that have it mapped on other machines.
// So each machine marks the folder that it uses, and only a folder without marks is deleted.

namespace shape::images {
namespace fs = std::filesystem;
namespace {

constexpr int kFormat = 1;  // of the files, and of how sources are decoded
constexpr size_t kDigits = 20;
constexpr std::string_view kMarkPrefix = "used-on-";
constexpr std::chrono::days kMarkLife{30};
constexpr std::chrono::hours kPartialLife{6};

std::string own_mark() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return fmt::format("{}{}", kMarkPrefix, host.data());
}

/// Nothing if it cannot be listed, as when a rival deletes it.
std::vector<fs::path> contents_of(const fs::path& folder) {
  std::vector<fs::path> paths;
  std::error_code failure;
  for (fs::directory_iterator entry(folder, failure); !failure && entry != end(entry);
       entry.increment(failure)) {
    paths.push_back(*entry);
  }
  return failure ? std::vector<fs::path>() : paths;
}

bool is_named(const fs::path& path, std::string_view prefix) {
  return path.filename().native().starts_with(prefix);
}

bool is_older(const fs::path& file, std::chrono::hours age) {
  std::error_code gone;
  const auto written = fs::last_write_time(file, gone);
  return !gone && written < fs::file_time_type::clock::now() - age;
}

void tidy(const fs::path& folder, bool is_outdated) {
  std::error_code not_allowed;
  const std::vector<fs::path> files = contents_of(folder);
  bool is_used = files.empty();  // its maker is about to mark it
  for (const fs::path& file : files) {
    if (is_named(file, kPartialPrefix) && is_older(file, kPartialLife))
      fs::remove(file, not_allowed);
    if (!is_named(file, kMarkPrefix)) continue;
    if (is_older(file, kMarkLife) || (is_outdated && file.filename() == own_mark())) {
      fs::remove(file, not_allowed);
    } else {
      is_used = true;
    }
  }
  if (!is_used) fs::remove_all(folder, not_allowed);
}

}  // namespace

fs::path enter_cache(const fs::path& cache, const Source& source) {
  const fs::path root = cache / "decoded";
  const std::string prefix = fmt::format("set-{}-", source.identity().substr(0, kDigits));
  fs::path folder =
      root / fmt::format("{}{}-{}", prefix, source.version().substr(0, kDigits), kFormat);
  std::error_code not_allowed;
  fs::create_directories(folder, not_allowed);
  std::ofstream(folder / own_mark()).close();
  for (const fs::path& other : contents_of(root)) {
    if (is_named(other, "set-")) tidy(other, other != folder && is_named(other, prefix));
  }
  return folder;
}

}  // namespace shape::images
