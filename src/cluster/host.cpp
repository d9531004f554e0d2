#include "cluster/host.hpp"

#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>

namespace shape::cluster {
namespace {

/// What follows "KEY:" in one of /proc's files.
std::string field(const char* file, std::string_view key) {
  std::ifstream lines(file);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(key)) return line.substr(std::min(line.find(':') + 2, line.size()));
  }
  return "";
}

}  // namespace

std::optional<int64_t> environment_number(const char* name) {
  const char* text = std::getenv(name);
  return text ? std::optional(std::strtoll(text, nullptr, 10)) : std::nullopt;
}

std::string processor_name() { return field("/proc/cpuinfo", "model name"); }

int64_t host_memory_limit() {
  int64_t container = 0;
  std::ifstream("/sys/fs/cgroup/memory.max") >> container;
  const int64_t job = environment_number("SLURM_MEM_PER_NODE")
                          .value_or(environment_number("SLURM_MEM_PER_CPU").value_or(0) *
                                    environment_number("SLURM_CPUS_ON_NODE").value_or(0));
  int64_t limit = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  for (const int64_t bytes : {container, job << 20}) {
    if (bytes > 0) limit = std::min(limit, bytes);
  }
  return limit;
}

int64_t take_peak_host_memory() {
  const int64_t peak =
      1024 * std::strtoll(field("/proc/self/status", "VmHWM").c_str(), nullptr, 10);
  malloc_trim(0);
  std::ofstream("/proc/self/clear_refs") << 5;  // resets the peak
  return peak;
}

}  // namespace shape::cluster
