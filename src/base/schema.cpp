#include "base/schema.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <sstream>
#include <type_traits>

#include <fmt/ranges.h>
#include <toml++/toml.h>

#include "base/error.hpp"

namespace shape {
namespace {

template <typename T>
concept Number = std::is_arithmetic_v<T> && !std::is_same_v<T, bool>;

std::string print(const toml::node& node) {
  std::ostringstream text;
  text << toml::toml_formatter(node, toml::format_flags::allow_unicode_strings);
  return text.str();
}

// How each type of field is written, described and read. `read` fails on a value not allowed.

std::string spell(const bool* field) { return *field ? "true" : "false"; }
std::string spell(const Number auto* field) { return fmt::to_string(*field); }
std::string spell(const std::string* field) { return print(toml::value(*field)); }
std::string spell(const Choice& field) { return spell(&field.names[field.get()]); }
template <typename T>
std::string spell(const std::vector<T>* field) {
  std::vector<std::string> items;
  items.reserve(field->size());
  for (const T& item : *field) items.push_back(spell(&item));
  return fmt::format("[{}]", fmt::join(items, ", "));
}
std::string spell(const CountOrList* field) {
  return field->list.empty() ? spell(&field->count) : spell(&field->list);
}

std::string describe(const bool*, Range) { return "true or false"; }
std::string describe(const std::string*, Range) { return "a string"; }
std::string describe(const std::vector<std::string>*, Range) { return "a list of strings"; }
std::string describe(const std::vector<int>*, Range range) {
  return fmt::format("a list of whole numbers from {} to {}", range.min, range.max);
}
template <Number T>
std::string describe(const T*, Range range) {
  return fmt::format("a {}number from {} to {}", std::is_integral_v<T> ? "whole " : "", range.min,
                     range.max);
}
std::string describe(const CountOrList*, Range range) {
  return fmt::format("a count from {} to {}, or a list of that many whole numbers", range.min,
                     range.max);
}
std::string describe(const Choice& field, Range) {
  return fmt::format("one of {}", fmt::join(field.names, ", "));
}

template <typename T>
  requires std::is_same_v<T, bool> || std::is_same_v<T, std::string>
bool read(const toml::node& node, Range, T* field) {
  const auto value = node.value_exact<T>();
  if (value) *field = *value;
  return value.has_value();
}

// `lr = 1` and `steps = 3e5` both mean what they say.
template <Number T>
bool read(const toml::node& node, Range range, T* field) {
  const double value = node.is_number() ? node.value_or<double>(NAN) : NAN;
  const bool allowed = value >= range.min && value <= range.max &&
                       (!std::is_integral_v<T> || value == std::floor(value));
  if (allowed) *field = static_cast<T>(value);
  return allowed;
}

bool read(const toml::node& node, Range, const Choice& field) {
  const auto found = std::ranges::find(field.names, node.value_or(std::string()));
  if (found != field.names.end()) field.set(found - field.names.begin());
  return found != field.names.end();
}

// A lone value stands for a list of one.
template <typename T>
bool read(const toml::node& node, Range range, std::vector<T>* field) {
  field->clear();
  const auto append = [&](const toml::node& item) {
    return read(item, range, &field->emplace_back());
  };
  const toml::array* list = node.as_array();
  return list ? std::all_of(list->begin(), list->end(), append) : append(node);
}

bool read(const toml::node& node, Range range, CountOrList* field) {
  *field = {};
  if (!node.is_array()) return read(node, range, &field->count);
  return read(node, {0, UINT32_MAX}, &field->list) && field->list.size() >= range.min &&
         field->list.size() <= range.max;
}

const Setting& find_setting(const Schema& schema, std::string_view key, std::string_view source) {
  const auto found = std::ranges::find(schema, key, &Setting::key);
  if (found != schema.end()) return *found;
  std::vector<std::string> keys;
  for (const Setting& setting : schema) keys.push_back(setting.key);
  throw InputError("{}: unknown setting '{}'; the nearest is '{}'", source, key,
                   nearest(key, keys));
}

void assign(const Setting& setting, const toml::node& node, std::string_view source) {
  if (!std::visit([&](const auto& field) { return read(node, setting.range, field); },
                  setting.field)) {
    throw InputError("{}: {} is {}, but must be {}", source, setting.key, print(node),
                     setting.allowed());
  }
}

void apply_table(const Schema& schema, const toml::table& table, const std::string& prefix,
                 std::string_view source) {
  for (const auto& [name, node] : table) {
    const std::string key = prefix + std::string(name.str());
    if (const toml::table* section = node.as_table()) {
      apply_table(schema, *section, key + ".", source);
    } else {
      const std::string place = fmt::format("{}, line {}", source, node.source().begin.line);
      assign(find_setting(schema, key, place), node, place);
    }
  }
}

std::optional<toml::table> parse_value(std::string_view text) {
  try {
    return toml::parse(fmt::format("value = {}", text));
  } catch (const toml::parse_error&) {
    return std::nullopt;
  }
}

std::string_view trim(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  return text.substr(0, text.find_last_not_of(' ') + 1);
}

}  // namespace

std::string Setting::value() const {
  return std::visit([](const auto& typed) { return spell(typed); }, field);
}

std::string Setting::allowed() const {
  return std::visit([&](const auto& typed) { return describe(typed, range); }, field);
}

void apply_toml(const Schema& schema, std::string_view text, std::string_view source) {
  try {
    apply_table(schema, toml::parse(text), "", source);
  } catch (const toml::parse_error& error) {
    throw InputError("{}, line {}: not valid TOML in UTF-8: {}", source, error.source().begin.line,
                     error.description());
  }
}

void apply_assignment(const Schema& schema, std::string_view assignment) {
  const size_t equals = assignment.find('=');
  if (equals == std::string_view::npos) {
    throw InputError("--set takes KEY=VALUE, not '{}'", assignment);
  }
  const Setting& setting = find_setting(schema, trim(assignment.substr(0, equals)), "--set");
  const std::string_view text = trim(assignment.substr(equals + 1));
  const bool wants_text = std::holds_alternative<std::string*>(setting.field);
  const auto parsed = parse_value(text);
  if (parsed && (!wants_text || parsed->at("value").is_string())) {
    assign(setting, parsed->at("value"), "--set");
  } else if (text.starts_with('[') && !wants_text) {
    throw InputError(
        "--set: {} is {}, which is not a TOML list. Strings need quotes that the shell keeps: "
        R"(--set '{}=["a", "b"]')",
        setting.key, text, setting.key);
  } else {
    assign(setting, toml::value(std::string(text)), "--set");
  }
}

}  // namespace shape
