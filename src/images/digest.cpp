#include "images/digest.hpp"

#include <array>
#include <span>

#include <fmt/ranges.h>

#include "base/error.hpp"

namespace shape::images {

Digest::Digest(const EVP_MD* algorithm) : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  if (!context_ || EVP_DigestInit_ex(context_.get(), algorithm, nullptr) != 1) {
    throw Error("this system's OpenSSL does not offer {} checksums", EVP_MD_name(algorithm));
  }
}

void Digest::add(const void* bytes, size_t size) { EVP_DigestUpdate(context_.get(), bytes, size); }

std::string Digest::finish() {
  std::array<unsigned char, EVP_MAX_MD_SIZE> sum{};
  unsigned size = 0;
  EVP_DigestFinal_ex(context_.get(), sum.data(), &size);
  return fmt::format("{:02x}", fmt::join(std::span(sum).first(size), ""));
}

}  // namespace shape::images
