#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "store/run.hpp"

// Models and schedules to and from diffusers. Each function returns what to tell the user.
namespace shape::exchange {

struct Export {
  std::string schedule;  ///< if empty, the run's only target, or else `best`
  std::optional<uint32_t> seed;
  std::filesystem::path diffusers;  ///< either of these may be empty
  std::filesystem::path betas;
};
std::string export_target(const store::Run& run, const Export& request);

struct Import {
  std::filesystem::path folder;
  std::string name;  ///< if empty, the folder's
  Overrides overrides;
};
std::string import_target(const store::Run& run, const Import& request);

}  // namespace shape::exchange
