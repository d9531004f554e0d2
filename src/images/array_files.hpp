#pragma once

#include <span>
#include <string_view>

#include "images/array.hpp"

namespace shape::images {

enum class ArrayFormat { none, idx, npy, npz, hdf5 };

/// By the name. Those of IDX and .npy files may end in `.gz`.
ArrayFormat array_format(std::string_view name);

/// `threads` is how many the visitor may use itself.
using VisitArray = std::function<void(const Array&, const ReadSlab&, int threads)>;

/// Shows every array in `files` to `visit`, in any order and from any thread.
void visit_arrays(const Container& container, std::span<const Entry* const> files, int threads,
                  const VisitArray& visit);

}  // namespace shape::images
