#pragma once

#include <filesystem>
#include <functional>
#include <optional>

#include "images/decoded.hpp"
#include "images/reading.hpp"

// A decoded set in a file: the pixels, the rest as CBOR, the size of that, and a checksum.
namespace shape::images {

/// What unfinished files are called.
inline constexpr std::string_view kPartialPrefix = "partial-";

/// Puts a set's pixels in the storage, and returns the set.
using MakeSet = std::function<Decoded(Storage&)>;

/// Maps the set and repeats its remarks. A damaged file is deleted, with a warning.
std::optional<Decoded> read_cache_file(const std::filesystem::path& path, Remarks& remarks);

/// The file appears whole or not at all, and never replaces one that a rival may have mapped.
/// Throws NoRoom if it cannot be written.
Decoded write_cache_file(const std::filesystem::path& path, const MakeSet& make, Remarks& remarks);

}  // namespace shape::images
