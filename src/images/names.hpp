#pragma once

#include <algorithm>
#include <cctype>
#include <span>
#include <string_view>

// What people call their files and folders.
namespace shape::images {

// Of several such folders, the one whose name comes first here counts.
inline constexpr std::string_view kTraining[] = {"train", "training"};
inline constexpr std::string_view kHeldOut[] = {"test", "testing", "t10k",
                                                "val",  "valid",   "validation"};

inline char lower(unsigned char letter) { return static_cast<char>(std::tolower(letter)); }

inline bool is_one_of(std::string_view word, std::span<const std::string_view> lower_case_words) {
  return std::ranges::any_of(lower_case_words, [&](std::string_view candidate) {
    return std::ranges::equal(word, candidate, {}, lower);
  });
}

inline bool has_extension(std::string_view name, std::span<const std::string_view> extensions) {
  const size_t dot = name.rfind('.');
  return dot != std::string_view::npos && is_one_of(name.substr(dot + 1), extensions);
}

}  // namespace shape::images
