#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/error.hpp"
#include "images/image_set.hpp"

namespace shape::images {

/// A Storage cannot hold a set. Another one may.
class NoRoom : public Error {
 public:
  using Error::Error;
};

/// Where a set's pixels go as they are decoded. One thread uses it at a time.
class Storage {
 public:
  virtual ~Storage() = default;

  /// Throws NoRoom if a set of this form will not fit.
  virtual void make_room(const ImageSet& form) = 0;
  virtual void write(int64_t offset, std::span<const uint8_t> bytes) = 0;
  virtual void read(int64_t offset, std::span<uint8_t> bytes) const = 0;

  /// All that was written. It outlives this object.
  virtual std::shared_ptr<const uint8_t> share() = 0;

 protected:
  /// The message ends "and `owner` has so many GB `room`".
  static void require_room(const ImageSet& form, double bytes, std::string_view owner,
                           std::string_view room);
};

double machine_bytes();

class MemoryStorage : public Storage {
 public:
  explicit MemoryStorage(double most_bytes = machine_bytes()) : most_bytes_(most_bytes) {}

  void make_room(const ImageSet& form) override;
  void write(int64_t offset, std::span<const uint8_t> bytes) override;
  void read(int64_t offset, std::span<uint8_t> bytes) const override;
  std::shared_ptr<const uint8_t> share() override;

  std::vector<uint8_t> release() { return std::move(bytes_); }

 private:
  double most_bytes_;
  std::vector<uint8_t> bytes_;
};

}  // namespace shape::images
