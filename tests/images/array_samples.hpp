#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "images/samples.hpp"

// Array files, made from their formats' descriptions.
namespace shape::testing {

using Shape = std::vector<int64_t>;

template <typename Number>
std::string bytes_of(const std::vector<Number>& numbers) {
  return {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(Number)};
}

std::string npy_file(const std::string& type, const Shape& shape, const std::string& elements,
                     bool fortran_order = false);

/// `type` 8 is unsigned bytes.
std::string idx_file(const Shape& shape, const std::string& elements, char type = 8);

std::string gzip_file(const std::string& bytes);
std::string zip_file(const std::vector<Member>& members);

struct DataSet {
  std::string name;
  Shape shape;
  std::string elements;  ///< bytes, or float32 if there are four times as many
  Shape chunk;           ///< with one, the set is compressed
};

std::string hdf5_file(const std::vector<DataSet>& sets);

}  // namespace shape::testing
