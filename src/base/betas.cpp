#include "base/betas.hpp"

#include <algorithm>
#include <cctype>

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/npy.hpp"
#include "base/spec.hpp"

namespace shape {
namespace {

constexpr size_t kMostFileBytes = 10'000'000;
constexpr size_t kLongestName = 60;

std::vector<double> parse_json(std::string_view text) {
  const auto json = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (json.is_discarded()) throw InputError("it is not valid JSON in UTF-8");
  const nlohmann::json* list = &json;
  for (const char* key : {"trained_betas", "betas"}) {
    if (json.contains(key)) list = &json[key];
  }
  if (!list->is_array() || !std::ranges::all_of(*list, &nlohmann::json::is_number)) {
    throw InputError("it must hold a list of numbers, alone or as `betas` or `trained_betas`");
  }
  return *list;
}

template <typename Number>
std::vector<double> numbers_in(std::string_view bytes) {
  std::vector<Number> numbers(bytes.size() / sizeof(Number));
  bytes.copy(reinterpret_cast<char*>(numbers.data()), numbers.size() * sizeof(Number));
  return {numbers.begin(), numbers.end()};
}

std::vector<double> parse_npy(std::string_view bytes) {
  const NpyHeader header = read_npy_header([&](size_t size) {
    const std::string_view taken = bytes.substr(0, size);
    bytes.remove_prefix(taken.size());
    return std::string(taken);
  });
  const bool is_wide = header.type == "<f8";
  if (!is_wide && header.type != "<f4") throw InputError("its type must be float32 or float64");
  std::vector<double> betas = is_wide ? numbers_in<double>(bytes) : numbers_in<float>(bytes);
  if (header.shape.size() != 1 || header.shape[0] != std::ssize(betas)) {
    throw InputError("it is cut off, or its array has more than one dimension");
  }
  return betas;
}

/// Fit for a file's name and a SPEC.
std::string plain(std::string_view name, size_t longest) {
  std::string letters(name.substr(0, longest));
  std::ranges::replace_if(
      letters, [](unsigned char letter) { return !std::isalnum(letter) && letter != '_'; }, '-');
  return letters;
}

}  // namespace

BetasFormat betas_format(const std::filesystem::path& file) {
  std::string extension = file.extension();
  for (char& letter : extension) letter = std::tolower(static_cast<unsigned char>(letter));
  return extension == ".json"  ? BetasFormat::json
         : extension == ".npy" ? BetasFormat::npy
                               : BetasFormat::none;
}

std::vector<double> read_betas(const std::filesystem::path& file) {
  if (std::error_code cause; !is_regular_file(file, cause)) {
    throw InputError("cannot read {}: {}", file.string(),
                     cause ? cause.message() : "it is not a file");
  }
  const std::string bytes = read_file(file, kMostFileBytes);
  try {
    return decode_betas(bytes, betas_format(file));
  } catch (const InputError& cause) {
    throw InputError("cannot use the betas in {}: {}", file.string(), cause.what());
  }
}

std::vector<double> decode_betas(std::string_view bytes, BetasFormat format) {
  return format == BetasFormat::npy ? parse_npy(bytes) : parse_json(bytes);
}

std::string encode_betas(std::span<const double> betas, BetasFormat format) {
  if (format == BetasFormat::json) return fmt::format("[{}]\n", fmt::join(betas, ", "));
  constexpr int kHeaderBytes = 118;  // so that the numbers start at a multiple of 64
  const std::string header =
      fmt::format("{{'descr': '<f8', 'fortran_order': False, 'shape': ({},), }}", betas.size());
  return fmt::format("{}\1{:c}{:c}{:c}{:{}}\n", kNpyMagic, 0, kHeaderBytes, 0, header,
                     kHeaderBytes - 1)
      .append(reinterpret_cast<const char*>(betas.data()), betas.size_bytes());
}

std::string listing_spec(std::string_view prefix, std::string_view name,
                         std::span<const double> betas) {
  return fmt::format("{}{}:{}", prefix, plain(name, kLongestName), fmt::join(betas, ","));
}

bool lists_betas(std::string_view spec) {
  return spec.starts_with(kBetasPrefix) || spec.starts_with(kImportedPrefix);
}

std::string short_name(std::string_view spec) {
  if (!lists_betas(spec)) return std::string(spec);
  const auto [schedule, additions] = split_spec(spec);
  const size_t numbers = schedule.rfind(':');
  const std::string name = plain(schedule.substr(0, numbers), 2 * kLongestName);
  if (spec.starts_with(kImportedPrefix)) return name + additions;
  return fmt::format("{}-{:08x}{}", name, hash_of(schedule.substr(numbers)) >> 32, additions);
}

bool is_short_name(std::string_view name) {
  return name.starts_with("betas-") || name.starts_with("imported-");
}

uint64_t hash_of(std::string_view text) {
  uint64_t hash = 0xCBF29CE484222325;
  for (const unsigned char byte : text) hash = (hash ^ byte) * 0x100000001B3;
  return hash;
}

}  // namespace shape
