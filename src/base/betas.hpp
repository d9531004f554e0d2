#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// Schedules from elsewhere. Their SPEC lists every beta, as in `betas:NAME:0.0001,0.0002,...`, so
// settings and stored results never depend on the file that they came from.
namespace shape {

inline constexpr std::string_view kBetasPrefix = "betas:";
/// The same, for a target whose model came from elsewhere too, and is never trained.
inline constexpr std::string_view kImportedPrefix = "imported:";

enum class BetasFormat { none, json, npy };

/// By the extension.
BetasFormat betas_format(const std::filesystem::path& file);

/// Throws InputError, with the file's name and the cause.
std::vector<double> read_betas(const std::filesystem::path& file);
std::vector<double> decode_betas(std::string_view bytes, BetasFormat format);
std::string encode_betas(std::span<const double> betas, BetasFormat format);

std::string listing_spec(std::string_view prefix, std::string_view name,
                         std::span<const double> betas);
bool lists_betas(std::string_view spec);

/// What folders and messages call a schedule: `betas-NAME-<hash>`, `imported-NAME`, or its SPEC.
std::string short_name(std::string_view spec);
/// Whether it has one of the first two forms.
bool is_short_name(std::string_view name);

/// FNV-1a. The names of stored folders depend on it.
uint64_t hash_of(std::string_view text);

}  // namespace shape
