#pragma once

#include <mutex>
#include <string>

#include "images/array.hpp"

namespace shape::images {

/// HDF5 need not be built for threads, so whoever calls it holds this.
std::recursive_mutex& hdf5_mutex();

/// These show each data set, at any depth, to `visit`. They throw InputError with the cause.
using VisitDataSet = std::function<void(Array, const ReadSlab&)>;
void visit_hdf5_file(const std::string& path, const VisitDataSet& visit);
void visit_hdf5_bytes(std::string bytes, const VisitDataSet& visit);

}  // namespace shape::images
