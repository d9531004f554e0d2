#include "page/text.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <map>
#include <vector>

#include <openssl/evp.h>

namespace shape::page {
namespace {

using Replacements = std::map<std::string_view, std::string_view>;

/// The bytes of the first letter, or 0 unless it is UTF-8 that XML allows.
size_t letter_size(std::string_view text) {
  constexpr char32_t kLeast[] = {0, 0, 0x80, 0x800, 0x10000};
  const size_t size = std::countl_one(static_cast<uint8_t>(text[0]));
  if (size == 0) return 1;
  if (size == 1 || size > std::min<size_t>(4, text.size())) return 0;
  char32_t code = text[0] & (0x7F >> size);
  for (const char byte : text.substr(1, size - 1)) {
    if ((byte & 0xC0) != 0x80) return 0;
    code = code << 6 | (byte & 0x3F);
  }
  const bool is_reserved = (code >= 0xD800 && code <= 0xDFFF) || code == 0xFFFE || code == 0xFFFF;
  return code < kLeast[size] || code > 0x10FFFF || is_reserved ? 0 : size;
}

std::vector<std::string_view> letters_of(std::string_view text) {
  std::vector<std::string_view> letters;
  while (!text.empty()) {
    const size_t size = letter_size(text);
    const bool is_control = size == 1 && (text[0] < ' ' || text[0] == 0x7F);
    letters.push_back(size == 0 ? "\uFFFD" : is_control ? " " : text.substr(0, size));
    text.remove_prefix(std::max<size_t>(size, 1));
  }
  return letters;
}

std::string replaced(std::string_view text, const Replacements& replacements) {
  std::string result;
  for (const std::string_view letter : letters_of(text)) {
    const auto found = replacements.find(letter);
    result += found == replacements.end() ? letter : found->second;
  }
  return result;
}

}  // namespace

std::string for_markup(std::string_view text) {
  static const Replacements kEntities = {
      {"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}};
  return replaced(text, kEntities);
}

std::string for_latex(std::string_view text) {
  // At the start of a row, [ and * would be arguments of the \\ before them.
  // clang-format off
  static const Replacements kCommands = {
      {"\\", "\\textbackslash{}"}, {"~", "\\textasciitilde{}"}, {"^", "\\textasciicircum{}"},
      {"<", "\\textless{}"}, {">", "\\textgreater{}"}, {"|", "\\textbar{}"},
      {"{", "\\{"}, {"}", "\\}"}, {"$", "\\$"}, {"&", "\\&"}, {"#", "\\#"}, {"%", "\\%"},
      {"_", "\\_"}, {"[", "{[}"}, {"*", "{*}"}, {"\uFFFD", "?"},
      {"±", "$\\pm$"}, {"²", "$^2$"}, {"ρ", "$\\rho$"}};
  // clang-format on
  return replaced(text, kCommands);
}

std::string for_spreadsheet(std::string_view text) {
  const std::string plain = replaced(text, {});
  const size_t first = plain.find_first_not_of(' ');
  const bool is_formula = first != std::string::npos && first == plain.find_first_of("=+-@");
  return is_formula ? '\'' + plain : plain;
}

int count_letters(std::string_view text) { return static_cast<int>(letters_of(text).size()); }

std::string shortened(std::string_view text, int most_letters) {
  std::vector<std::string_view> letters = letters_of(text);
  if (std::ssize(letters) > most_letters) {
    *letters.erase(letters.begin() + most_letters / 2, letters.end() - (most_letters + 1) / 2) =
        "…";
  }
  std::string result;
  for (const std::string_view letter : letters) result += letter;
  return result;
}

std::string base64(std::string_view bytes) {
  std::string text(4 * ((bytes.size() + 2) / 3), '\0');
  EVP_EncodeBlock(reinterpret_cast<uint8_t*>(text.data()),
                  reinterpret_cast<const uint8_t*>(bytes.data()), static_cast<int>(bytes.size()));
  return text;
}

}  // namespace shape::page
