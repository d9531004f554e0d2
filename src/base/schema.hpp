#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace shape {

/// An enum whose values 0, 1, ... users spell as `names`.
struct Choice {
  template <typename Enum>
  Choice(Enum* field, std::vector<std::string> names)
      : names(std::move(names)),
        get([field] { return static_cast<size_t>(*field); }),
        set([field](size_t index) { *field = static_cast<Enum>(index); }) {}

  std::vector<std::string> names;
  std::function<size_t()> get;
  std::function<void(size_t)> set;
};

/// Users give either how many numbers they want, or the numbers themselves.
struct CountOrList {
  int count = 1;
  std::vector<uint32_t> list;
};

/// The closed range of a number, or of each number in a list.
struct Range {
  double min = 0;
  double max = std::numeric_limits<int>::max();
};

/// The one declaration of a setting; parsing, checking, storing and the manual derive from it.
struct Setting {
  using Field = std::variant<bool*, int*, uint32_t*, double*, std::string*, std::vector<int>*,
                             std::vector<std::string>*, CountOrList*, Choice>;

  std::string key;
  Field field;
  unsigned shapes;  ///< the kinds of result that depend on it, as bits
  std::string help;
  Range range;

  /// The field's present value, as TOML.
  std::string value() const;
  /// The values that it takes, in words.
  std::string allowed() const;
};

using Schema = std::vector<Setting>;

/// Sets the fields that a TOML document names. `source` says where it came from, for errors.
void apply_toml(const Schema& schema, std::string_view text, std::string_view source);

/// Sets one field from KEY=VALUE, where the value is TOML or a bare string.
void apply_assignment(const Schema& schema, std::string_view assignment);

/// `key = value` for each, as TOML.
std::string to_lines(const Schema& schema);

}  // namespace shape
