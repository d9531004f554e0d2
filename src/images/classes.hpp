#pragma once

#include <span>
#include <vector>

#include "images/container.hpp"

// Both number classes from 0 in sorted order, and throw InputError for too few or too many.
namespace shape::images {

std::vector<int> classes_by_value(std::span<const double> labels);

/// A file's class is its first folder that not all of them share.
std::vector<int> classes_by_folder(const Container& container, std::span<const Entry> files);

}  // namespace shape::images
