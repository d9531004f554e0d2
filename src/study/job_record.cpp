#include "study/job_record.hpp"

#include <fmt/ranges.h>

#include "cluster/host.hpp"
#include "device/gpu.hpp"

namespace shape::study {
namespace {

std::string distinct(const std::vector<std::string>& names, std::string_view separator) {
  return fmt::format("{}", fmt::join(std::set(names.begin(), names.end()), separator));
}

}  // namespace

store::Cost describe_job(const Session& session, store::Software software) {
  const cluster::World& world = session.world();
  const cluster::Placement& placement = session.placement();
  std::string hardware =
      fmt::format("{} thread(s) of {}", session.threads(), cluster::processor_name());
  software.libraries += ", " + cluster::World::library_version();
  if (!placement.device.where.is_cpu()) {
    hardware =
        fmt::format("{} with {} MiB, {}", placement.name, placement.gpu_memory >> 20, hardware);
    software.libraries += ", " + device::gpu::versions();
  }
  const char* job = std::getenv("SLURM_JOB_ID");
  return {
      .device =
          session.stages().needs_images(session.settings()) ? placement.name : "search.command's",
      .ranks = world.size(),
      .job = job ? job : "",
      .restarts = static_cast<int>(cluster::environment_number("SLURM_RESTART_COUNT").value_or(0)),
      .part = session.part() ? session.part()->name : "",
      .hosts = distinct(world.hosts(), ","),
      .hardware = distinct(world.gather(hardware), "; "),
      .software = std::move(software)};
}

}  // namespace shape::study
