#include "images/stream.hpp"

#include <algorithm>
#include <array>

#include <zlib.h>

#include "base/error.hpp"

namespace shape::images {
namespace {

constexpr int64_t kBlock = 1 << 16;

class Bytes : public Stream {
 public:
  explicit Bytes(std::string_view bytes) : rest_(bytes) {}

  int64_t read(std::span<char> out) override {
    const size_t size = rest_.copy(out.data(), out.size());
    rest_.remove_prefix(size);
    return size;
  }

 private:
  std::string_view rest_;
};

class Gunzip : public Stream {
 public:
  explicit Gunzip(Stream& compressed) : compressed_(compressed) {
    constexpr int kGzipHeader = 16;
    if (inflateInit2(&state_, MAX_WBITS + kGzipHeader) != Z_OK) throw std::bad_alloc();
  }
  Gunzip(const Gunzip&) = delete;
  ~Gunzip() override { inflateEnd(&state_); }

  int64_t read(std::span<char> out) override {
    state_.next_out = reinterpret_cast<Bytef*>(out.data());
    state_.avail_out = out.size();
    while (state_.avail_out > 0) {
      if (state_.avail_in == 0) {
        state_.next_in = reinterpret_cast<Bytef*>(input_.data());
        state_.avail_in = compressed_.read(input_);
      }
      if (at_end_ && state_.avail_in == 0) break;
      if (at_end_) inflateReset(&state_);  // gzip files may be joined
      const int status = inflate(&state_, Z_NO_FLUSH);
      at_end_ = status == Z_STREAM_END;
      if (status != Z_OK && !at_end_) {
        throw InputError("its gzip data are damaged: {}",
                         state_.msg != nullptr ? state_.msg : "they are cut short");
      }
    }
    return out.size() - state_.avail_out;
  }

 private:
  Stream& compressed_;
  std::array<char, kBlock> input_;
  z_stream state_{};
  bool at_end_ = false;
};

}  // namespace

int64_t Stream::skip(int64_t size) {
  std::array<char, kBlock> block;
  int64_t done = 0;
  while (done < size) {
    const int64_t passed = read(std::span(block).first(std::min(size - done, kBlock)));
    if (passed == 0) break;
    done += passed;
  }
  return done;
}

int64_t Stream::append_to(std::string& bytes, int64_t size) {
  constexpr int64_t kStride = 1 << 23;
  int64_t done = 0;
  while (done < size) {
    const size_t held = bytes.size();
    bytes.resize(held + std::min(size - done, kStride));
    const int64_t passed = read(std::span(bytes).subspan(held));
    bytes.resize(held + passed);
    if (passed == 0) break;
    done += passed;
  }
  return done;
}

std::string Stream::take(int64_t size) {
  std::string bytes;
  append_to(bytes, size);
  return bytes;
}

std::unique_ptr<Stream> stream_of(std::string_view bytes) { return std::make_unique<Bytes>(bytes); }

std::unique_ptr<Stream> gunzip(Stream& compressed) { return std::make_unique<Gunzip>(compressed); }

}  // namespace shape::images
