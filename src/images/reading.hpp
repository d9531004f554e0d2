#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "base/log.hpp"
#include "images/load.hpp"
#include "images/storage.hpp"

namespace shape::images {

/// What the log has said of a source, kept so that a load from the cache can say it again.
class Remarks {
 public:
  using Remark = std::pair<log::Level, std::string>;

  void add(const Remark& remark) {
    if (std::ranges::find(all_, remark) != all_.end()) return;
    log::write(remark.first, remark.second);
    all_.push_back(remark);
  }

  template <typename... Args>
  void info(fmt::format_string<Args...> format, Args&&... args) {
    add({log::Level::info, fmt::format(format, std::forward<Args>(args)...)});
  }

  template <typename... Args>
  void warn(fmt::format_string<Args...> format, Args&&... args) {
    add({log::Level::warning, fmt::format(format, std::forward<Args>(args)...)});
  }

  const std::vector<Remark>& all() const { return all_; }

 private:
  std::vector<Remark> all_;
};

/// What every reader is given. It puts the pixels in `storage`, and returns the rest of the set.
struct Reading {
  const LoadOptions& options;
  Split split;
  Storage& storage;
  Remarks& remarks;
};

}  // namespace shape::images
