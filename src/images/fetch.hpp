#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace shape::images {

/// Makes sure that `cache` holds `name`, and returns its file. The data sets are "cifar10" and
/// "cifar100", the networks "inception" and "dinov2". A `mirror` replaces the URL's folder part.
/// Without one, the variable HF_ENDPOINT replaces the host of a file on Hugging Face.
std::filesystem::path fetch(std::string_view name, const std::filesystem::path& cache,
                            std::string_view mirror = {});

/// Where fetch() puts any name that it knows.
std::filesystem::path cached_file(std::string_view name, const std::filesystem::path& cache);

/// The same, or nothing if `name` is not that of a data set.
std::optional<std::filesystem::path> fetched_path(std::string_view name,
                                                  const std::filesystem::path& cache);

/// In hexadecimal; for a network it is a SHA-256.
std::string_view published_checksum(std::string_view name);

std::string sha256_of(const std::filesystem::path& file);

/// Downloads `url` unless `file` already has the `checksum`, an MD5 or a SHA-256 in hexadecimal.
/// The file appears only if it has.
void download(const std::string& url, std::string_view checksum, const std::filesystem::path& file);

}  // namespace shape::images
