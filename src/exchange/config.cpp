#include "exchange/config.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/files.hpp"

namespace shape::exchange {
namespace {

constexpr size_t kMostBytes = 10'000'000;
constexpr int kDeepest = 8;  // copying and printing recurse

}  // namespace

Config::Config(std::filesystem::path file, Json defaults)
    : file_(std::move(file)), values_(std::move(defaults)) {
  const Json json = Json::parse(
      read_file(file_, kMostBytes), [](int depth, auto, auto&) { return depth < kDeepest; },
      /*allow_exceptions=*/false);
  if (!json.is_object()) throw InputError("{} is not a JSON object in UTF-8", file_.string());
  for (const auto& [key, value] : json.items()) {
    if (values_.contains(key)) {
      values_[key] = value;
      given_.insert(key);
    } else if (!key.starts_with('_')) {
      mismatches_ += fmt::format("\n  {:.60?} is not a key that SHAPE knows", key);
    }
  }
}

void Config::require(const std::string& key, bool holds, std::string_view wanted) {
  if (holds) return;
  mismatches_ += fmt::format("\n  {} is {:.100}{}, but must be {}", key, values_.at(key).dump(),
                             given_.contains(key) ? "" : " by default", wanted);
}

void Config::require_one_of(const std::string& key, const std::vector<Json>& choices) {
  std::string wanted;
  for (const Json& choice : choices) wanted += (wanted.empty() ? "" : " or ") + choice.dump();
  require(key, std::ranges::count(choices, values_.at(key)) > 0, wanted);
}

double Config::number(const std::string& key, double low, double high) {
  const Json& value = values_.at(key);
  const bool fits = value.is_number() && value >= low && value <= high;
  require(key, fits, fmt::format("a number from {} to {}", low, high));
  return fits ? value.get<double>() : low;
}

int Config::integer(const std::string& key, int low, int high) {
  const bool fits = is_integer_in(values_.at(key), low, high);
  require(key, fits, fmt::format("a whole number from {} to {}", low, high));
  return fits ? values_.at(key).get<int>() : low;
}

void Config::refuse_mismatches() const {
  if (mismatches_.empty()) return;
  throw InputError("SHAPE cannot match {}:{}", file_.string(), mismatches_);
}

bool is_integer_in(const Json& value, int low, int high) {
  return value.is_number_integer() && value >= low && value <= high;
}

}  // namespace shape::exchange
