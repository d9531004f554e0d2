#pragma once

#include <cstdint>
#include <mutex>
#include <span>
#include <string>
#include <string_view>

#include "images/image.hpp"
#include "images/reading.hpp"

namespace shape::images {

/// Builds a set in its storage from images that come in any order and from any thread.
/// It applies data.limit and data.resolution for every kind of source.
class Collector {
 public:
  /// Throws if the size is known by now and is too large.
  Collector(int64_t available, const Reading& reading);

  int64_t count() const { return set_.count; }

  /// Which of the available images belongs at `index` of the set.
  int64_t source_of(int64_t index) const { return index * available_ / set_.count; }

  /// The first index whose source is `source` or a later one.
  int64_t index_from(int64_t source) const {
    return (source * set_.count + available_ - 1) / available_;
  }

  /// Without data.resolution, the first image fixes the size of all. `name` is for messages.
  void add(int64_t index, Image image, std::string_view name);
  void add(int64_t index, Field field, std::string_view name);

  /// These two do nothing unless labels were asked for. `classes` are of all available images.
  void label(int64_t index, int label);
  void label_all(std::span<const int> classes);

  /// All but the pixels.
  ImageSet finish() { return std::move(set_); }

 private:
  void admit(const ImageSet& form, std::string_view name);
  void write(int64_t index, std::span<const uint8_t> bytes);
  void widen_to_colour();

  int64_t available_;
  int resolution_;
  bool wants_labels_;
  Storage& storage_;
  std::mutex mutex_;
  std::string first_name_;
  int64_t written_ = 0;  ///< where the furthest image ends
  ImageSet set_;
};

}  // namespace shape::images
