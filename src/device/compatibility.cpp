#include "device/compatibility.hpp"

#include <charconv>
#include <ranges>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace shape::device {
namespace {

std::string format_cuda_version(int version) {
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

std::string format_capability(int capability) {
  return fmt::format("{}.{}", capability / 10, capability % 10);
}

}  // namespace

std::string describe_initialisation_error(std::string_view cuda_error, int driver_version,
                                          const CudaBuild& build) {
  // A driver runs the programs of every minor version of its major version.
  const int required_version = build.cuda_version / 1000 * 1000;
  const std::string requirement = fmt::format("this build requires a driver for CUDA {} or later",
                                              format_cuda_version(required_version));
  if (driver_version == 0) return fmt::format("no NVIDIA driver was found; {}", requirement);
  const std::string driver =
      fmt::format("the NVIDIA driver supports CUDA {}", format_cuda_version(driver_version));
  if (driver_version < required_version) return fmt::format("{}, but {}", driver, requirement);
  return fmt::format("{}; {}, and {}", cuda_error, driver, requirement);
}

std::optional<std::string> find_architecture_error(std::string_view gpu_name,
                                                   int compute_capability, int driver_version,
                                                   const CudaBuild& build) {
  std::vector<std::string> compiled;
  bool has_usable_ptx = false;
  for (const auto entry : std::views::split(build.architectures, ',')) {
    const std::string_view text(entry);
    int capability = 0;
    const auto [suffix_start, error] = std::from_chars(text.begin(), text.end(), capability);
    if (error != std::errc{}) return std::nullopt;  // such as "native", which only CUDA can resolve
    const std::string_view suffix(suffix_start, text.end());

    // Code for "90a" runs on that capability alone. Other machine code runs on later minor
    // versions, and other PTX on all later versions.
    const bool is_specific = suffix.starts_with('a');
    const bool is_covered =
        is_specific ? capability == compute_capability : capability <= compute_capability;
    const bool has_ptx = !suffix.ends_with("-real");
    if (is_covered && !suffix.ends_with("-virtual") && capability / 10 == compute_capability / 10) {
      return std::nullopt;
    }
    has_usable_ptx |= is_covered && has_ptx;
    compiled.push_back(fmt::format("{}{}{}", format_capability(capability), is_specific ? "a" : "",
                                   has_ptx ? "+PTX" : ""));
  }
  if (has_usable_ptx && driver_version >= build.cuda_version) return std::nullopt;

  const std::string ptx_error =
      has_usable_ptx
          ? fmt::format(
                ", and its PTX requires a driver for CUDA {} where this one supports CUDA {}",
                format_cuda_version(build.cuda_version), format_cuda_version(driver_version))
          : "";
  return fmt::format(
      "the {0} has compute capability {1}, but this build has kernels for {2}{3}. Rebuild with "
      "TORCH_CUDA_ARCH_LIST={1} and a CUDA version that supports it",
      gpu_name, format_capability(compute_capability), fmt::join(compiled, ", "), ptx_error);
}

}  // namespace shape::device
