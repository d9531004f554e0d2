#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace shape::cluster {

struct Child {
  std::vector<std::string> arguments;  ///< the program first; no shell sees them
  std::string gpu;                     ///< its CUDA_VISIBLE_DEVICES
  std::filesystem::path output;
  std::filesystem::path errors;
  double timeout_seconds = 0;
};

/// Runs a program that does not know it is inside an MPI job, and ends whatever it started.
/// Returns what went wrong, if anything. On a stop request the program gets SIGTERM and a few
/// seconds to save its state, and this throws Stopped.
std::optional<std::string> run_child(const Child& child);

}  // namespace shape::cluster
