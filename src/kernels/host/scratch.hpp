#pragma once

#include <cstdint>
#include <vector>

namespace shape::kernels {

/// Memory that a thread keeps from call to call.
class Scratch {
 public:
  float* get(int64_t floats) {
    if (floats > std::ssize(lines_) * kLine) lines_ = std::vector<CacheLine>(floats / kLine + 1);
    return lines_.data()->values;
  }

 private:
  static constexpr int kLine = 16;
  struct alignas(64) CacheLine {
    float values[kLine];
  };
  std::vector<CacheLine> lines_;
};

}  // namespace shape::kernels
