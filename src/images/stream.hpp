#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace shape::images {

/// Bytes that can be read forwards only. Damage is an InputError; the caller knows the name.
class Stream {
 public:
  virtual ~Stream() = default;

  /// These two return how many bytes they passed, which is fewer only at the end.
  virtual int64_t read(std::span<char> out) = 0;
  virtual int64_t skip(int64_t size);

  /// Adds to `bytes`, which grow as they arrive, as a size may be only what a header claims.
  int64_t append_to(std::string& bytes, int64_t size);
  std::string take(int64_t size);
};

std::unique_ptr<Stream> stream_of(std::string_view bytes);

/// What a gzip file holds. Its checksum is compared by the read that runs into its end.
std::unique_ptr<Stream> gunzip(Stream& compressed);

}  // namespace shape::images
