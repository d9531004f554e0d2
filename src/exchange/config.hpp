#pragma once

#include <filesystem>
#include <set>

#include <nlohmann/json.hpp>

namespace shape::exchange {

using Json = nlohmann::json;

/// One of diffusers' JSON files. It gathers what SHAPE cannot match, to name it all at once.
class Config {
 public:
  /// `defaults` has every key that is known, with what diffusers takes where a file lacks it.
  Config(std::filesystem::path file, Json defaults);

  const Json& operator[](const std::string& key) const { return values_.at(key); }

  void require(const std::string& key, bool holds, std::string_view wanted);
  void require_one_of(const std::string& key, const std::vector<Json>& choices);
  /// These give `low` in place of a bad value.
  double number(const std::string& key, double low, double high);
  int integer(const std::string& key, int low, int high);

  /// Throws InputError if anything was wrong so far.
  void refuse_mismatches() const;

 private:
  std::filesystem::path file_;
  Json values_;
  std::set<std::string> given_;
  std::string mismatches_;
};

bool is_integer_in(const Json& value, int low, int high);

}  // namespace shape::exchange
