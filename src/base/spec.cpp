#include "base/spec.hpp"

#include <algorithm>
#include <cctype>
#include <map>

#include <fmt/ranges.h>

#include "base/betas.hpp"
#include "base/error.hpp"

namespace shape {
namespace {

const std::map<std::string, std::string_view>& presets() {
  static const std::map<std::string, std::string_view> all = {
#include "presets.inc"
  };
  return all;
}

/// A `+` before a digit belongs to a number.
size_t next_addition(std::string_view text, size_t from) {
  for (size_t at = text.find('+', from); at != text.npos; at = text.find('+', at + 1)) {
    if (at + 1 == text.size() || !std::isdigit(static_cast<unsigned char>(text[at + 1]))) return at;
  }
  return text.size();
}

/// What a preset says of the run as a whole, such as which schedules to train, is left out.
void apply_preset(Settings& settings, const std::string& name) {
  if (!presets().contains(name)) {
    throw InputError("unknown method '{}'; choose from {}, or give KEY=VALUE", name,
                     fmt::join(preset_names(), ", "));
  }
  Settings ignored;
  Schema schema = declare(ignored);
  const Schema real = declare(settings);
  for (size_t i = 0; i < schema.size(); ++i) {
    if ((real[i].shapes & kOfMethod) != 0) schema[i] = real[i];
  }
  apply_toml(schema, presets().at(name), name);
}

/// A preset that only names a schedule would change nothing here.
void add_preset(Settings& settings, const std::string& name) {
  Settings alone;
  apply_preset(alone, name);
  if (to_toml(alone) == to_toml({}))
    throw InputError("{} is a schedule, so it must come first", name);
  apply_preset(settings, name);
}

void apply_key(Settings& settings, const std::string& assignment) {
  const Schema schema = declare(settings);
  const auto setting = std::ranges::find_if(
      schema, [&](const Setting& one) { return assignment.starts_with(one.key + '='); });
  apply_assignment(schema, assignment);
  if (setting != schema.end() && (setting->shapes & kOfMethod) != 0) return;
  throw InputError("'{}' would change the whole run, not one method", assignment);
}

}  // namespace

Spec split_spec(std::string_view spec) {
  size_t end = next_addition(spec, 0);
  // A file's name may have a `+` of its own.
  for (size_t later = end; later < spec.size() && !lists_betas(spec);) {
    if (betas_format(spec.substr(0, end)) != BetasFormat::none) break;
    later = next_addition(spec, later + 1);
    if (betas_format(spec.substr(0, later)) != BetasFormat::none) end = later;
  }
  return {std::string(spec.substr(0, end)), std::string(spec.substr(end))};
}

bool names_best(std::string_view spec) { return split_spec(spec).first == "best"; }

std::string with_stand_in(std::string_view spec) { return "cosine" + split_spec(spec).additions; }

std::string schedule_of(std::string_view spec) {
  std::string first = split_spec(spec).first;
  if (!presets().contains(first)) return first;
  Settings preset{.target_schedules = {"linear"}};
  apply_toml(declare(preset), presets().at(first), first);
  return preset.target_schedules.back();
}

bool changes_settings(std::string_view spec) { return schedule_of(spec) != spec; }

Settings with_method(Settings settings, std::string_view spec) {
  if (!changes_settings(spec)) return settings;
  const auto [first, additions] = split_spec(spec);
  try {
    if (presets().contains(first)) apply_preset(settings, first);
    for (size_t at = 0; at < additions.size();) {
      const size_t end = next_addition(additions, at + 1);
      const std::string addition = additions.substr(at + 1, end - at - 1);
      addition.find('=') == addition.npos ? add_preset(settings, addition)
                                          : apply_key(settings, addition);
      at = end;
    }
    check(settings);
  } catch (const InputError& error) {
    throw InputError("in '{:.200}': {}", short_name(spec), error.what());
  }
  return settings;
}

std::vector<std::string> preset_names() {
  std::vector<std::string> names;
  for (const auto& [name, text] : presets()) names.push_back(name);
  return names;
}

}  // namespace shape
