#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/ranges.h>

#include "base/error.hpp"

// Formulas that users pick as `name` or `name:1,2`. Numbers left off the end keep their defaults.
namespace shape::process {

struct Parameter {
  std::string_view name;
  double usual;
  double min;
  double max;
};
using Values = std::vector<double>;

template <typename Formula>
struct Named {
  std::string_view name;
  std::vector<Parameter> parameters;
  Formula formula;
};

/// The pieces between commas, without spaces round them.
std::vector<std::string> split_numbers(std::string_view list);
/// NaN unless all of `text` is a number.
double to_number(std::string_view text);

Values read_values(std::string_view what, std::string_view text, std::span<const Parameter> wanted);

/// The formula that `text` names, and its numbers. Throws InputError, which lists the names and
/// then `others`.
template <typename Formula>
std::pair<Formula, Values> choose(std::string_view what, std::string_view text,
                                  const std::vector<Named<Formula>>& table,
                                  std::string_view others = "") {
  std::vector<std::string_view> names;
  for (const Named<Formula>& entry : table) {
    if (entry.name == text.substr(0, text.find(':'))) {
      return {entry.formula, read_values(what, text, entry.parameters)};
    }
    names.push_back(entry.name);
  }
  throw InputError("unknown {} '{:.200}'; choose from {}{}", what, text, fmt::join(names, ", "),
                   others);
}

}  // namespace shape::process
