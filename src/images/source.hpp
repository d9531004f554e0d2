#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "images/container.hpp"
#include "images/reading.hpp"

namespace shape::images {

/// What a path in the settings stands for. Its errors are InputErrors that name that setting.
class Source {
 public:
  /// Lists a folder, but opens no file.
  explicit Source(const LoadOptions& options);

  /// A digest of the place, and of the options that change the set.
  std::string identity() const;
  /// A digest of the files' names, sizes and times of modification.
  std::string version() const;
  int64_t bytes() const;

  /// Puts the pixels in `storage` and returns the rest; nothing only if there is no test set.
  std::optional<ImageSet> read(Split split, Storage& storage);

  Remarks& remarks() { return remarks_; }

  /// For a set that fits nowhere.
  [[noreturn]] void refuse(const NoRoom& cause) const;

 private:
  void locate();
  std::optional<ImageSet> read_files(const Reading& reading) const;

  LoadOptions options_;
  std::filesystem::path path_;  ///< empty for `builtin`
  std::string hints_;           ///< what follows the path
  std::vector<Entry> on_disk_;
  Remarks remarks_;
};

}  // namespace shape::images
