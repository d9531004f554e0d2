#pragma once

#include <string>
#include <vector>

namespace shape::report {

/// Rows of cells, the first being the headings.
using Table = std::vector<std::vector<std::string>>;

std::string aligned(const Table& table);
std::string csv(const Table& table);

/// Four significant digits, or all whole ones of up to millions; a dash for NaN.
std::string rounded(double value);

}  // namespace shape::report
