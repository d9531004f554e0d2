#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace shape {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

/// What precedes the numbers in one of NumPy's files.
struct NpyHeader {
  std::string type;  ///< such as `<f4`; empty for records
  bool fortran_order = false;
  std::vector<int64_t> shape;
};

/// `take` gives the file's next bytes, and fewer only at its end. Throws InputError with the cause.
NpyHeader read_npy_header(const std::function<std::string(size_t)>& take);

}  // namespace shape
