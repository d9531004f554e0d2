#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "plan/prerequisites.hpp"

// A study is several runs that differ in a few settings, and one table of them all.
namespace shape::experiment {

struct Variant {
  std::string label;
  Settings settings;
  plan::Stages stages;  ///< those that the table needs
  store::Run run;
};

struct Study {
  std::filesystem::path folder;
  std::string title;
  std::vector<std::string> columns;
  std::vector<Variant> variants;
};

/// `source` is a study's file, or the folder that keeps one. An empty `folder` is that, or else
/// results/<the file's name>. `overrides` come after the file's base and before its variants.
/// Throws InputError.
Study read_study(const std::filesystem::path& source, const std::filesystem::path& folder,
                 const Overrides& overrides);

/// A file that gives the same study, and depends on no other.
std::string to_toml(const Study& study);
Study from_toml(const std::string& text, const std::filesystem::path& folder);

/// What `work` returns. Its InputError gets the variant's label.
auto in_variant(const std::string& label, const auto& work) {
  try {
    return work();
  } catch (const InputError& error) {
    throw InputError("variant '{}': {}", label, error.what());
  }
}

}  // namespace shape::experiment
