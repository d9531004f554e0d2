#include "process/named.hpp"

#include <charconv>
#include <cmath>
#include <ranges>

namespace shape::process {

std::vector<std::string> split_numbers(std::string_view list) {
  std::vector<std::string> pieces;
  for (const auto piece : std::views::split(list, ',')) {
    std::string& text = pieces.emplace_back(piece.begin(), piece.end());
    text.erase(0, text.find_first_not_of(' ')).erase(text.find_last_not_of(' ') + 1);
  }
  return pieces;
}

double to_number(std::string_view text) {
  double value = NAN;
  return std::from_chars(text.begin(), text.end(), value).ptr == text.end() ? value : NAN;
}

Values read_values(std::string_view what, std::string_view text,
                   std::span<const Parameter> wanted) {
  const size_t colon = text.find(':');
  const auto given = split_numbers(colon == text.npos ? "" : text.substr(colon + 1));
  if (given.size() > wanted.size()) {
    throw InputError("{} '{:.200}' takes at most {} number(s)", what, text, wanted.size());
  }
  Values values;
  for (const auto& [name, usual, min, max] : wanted) {
    const double value = values.size() < given.size() ? to_number(given[values.size()]) : usual;
    if (!(value >= min) || !(value <= max)) {
      throw InputError("{} '{:.200}': {} must be a number from {} to {}", what, text, name, min,
                       max);
    }
    values.push_back(value);
  }
  return values;
}

}  // namespace shape::process
