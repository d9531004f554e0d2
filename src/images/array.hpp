#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "images/container.hpp"

namespace shape::images {

/// How an array stores an element.
struct ElementType {
  enum class Kind { other, pickle, boolean, signed_integer, unsigned_integer, real };

  Kind kind = Kind::other;
  int bytes = 0;
  bool big_endian = false;

  bool is_number() const { return kind > Kind::pickle; }
  bool is_byte() const { return kind == Kind::unsigned_integer && bytes == 1; }
  bool operator==(const ElementType&) const = default;
};

/// An array in a file, without its elements.
struct Array {
  const Entry* file = nullptr;
  std::string member;  ///< its name in a .npz or HDF5 file; empty if it has a file to itself
  ElementType type;
  std::vector<int64_t> shape;
  bool fortran_order = false;
  int64_t chunk_rows = 1;  ///< so many along the first axis are compressed together

  /// A double, as a header may claim anything.
  double elements() const;

  /// How many separate stretches of the file a range along `axis` takes.
  int64_t stretches(int axis) const;

  std::string name() const { return member.empty() ? file->name : file->name + ':' + member; }
  bool operator==(const Array&) const = default;
};

/// A range along one axis, with all of the others. With no axis it is the whole array.
struct Slab {
  int axis = -1;
  int64_t first = 0;
  int64_t count = 1;
};

/// Gives a slab's elements in the array's own order. Each call must start further on in the file
/// than the one before ended.
using ReadSlab = std::function<std::string(const Slab&)>;

}  // namespace shape::images
