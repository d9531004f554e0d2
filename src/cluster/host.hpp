#pragma once

#include <cstdint>
#include <optional>
#include <string>

// What Linux and SLURM say of the machine that this process runs on.
namespace shape::cluster {

std::optional<int64_t> environment_number(const char* name);

std::string processor_name();

/// The memory that all of the job's ranks on this host may use together.
int64_t host_memory_limit();

/// The most memory that this process has held since the last call.
int64_t take_peak_host_memory();

}  // namespace shape::cluster
