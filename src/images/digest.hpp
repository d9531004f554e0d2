#pragma once

#include <memory>
#include <string>

#include <openssl/evp.h>

namespace shape::images {

/// A checksum of bytes that arrive in parts.
class Digest {
 public:
  explicit Digest(const EVP_MD* algorithm);

  void add(const void* bytes, size_t size);

  /// Ends the sum and returns it in hexadecimal.
  std::string finish();

 private:
  std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context_;
};

}  // namespace shape::images
