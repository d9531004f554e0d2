#include <random>

#include <ATen/ops/ones.h>
#include <fmt/ranges.h>

#include "base/files.hpp"
#include "base/log.hpp"
#include "base/progress.hpp"
#include "base/pulse.hpp"
#include "cluster/host.hpp"
#include "plan/inputs.hpp"
#include "report/table.hpp"
#include "search/budget.hpp"
#include "search/search.hpp"
#include "stages.hpp"
#include "studies.hpp"

namespace shape::jobs {
namespace {

namespace fs = std::filesystem;
using study::Estimate;

std::string gigabytes(double bytes) {
  return std::isnan(bytes) ? "-" : fmt::format("{:.2f} GB", bytes / 1e9);
}

void describe_search(const SearchSettings& settings) {
  if (settings.rungs_in_use() > 0) {
    log::info("search: with pruning, it trains as much as {:.1f} whole proxies",
              search::training_of(settings, settings.trials));
  }
  if (settings.device_hours > 0 || settings.patience > 0)
    log::info("search: search.device_hours or search.patience may end it before its last trial");
  if (settings.asynchronous)
    return log::info("search: {} trials, each chosen as a rank comes free", settings.trials);
  const int rounds = search::adaptive_rounds(settings);
  log::info("search: {} trials, in {} adaptive round(s) of up to {} after the Sobol points",
            settings.trials, rounds, settings.batch);
  if (rounds < 3) log::warn("with so few rounds the search is nearly random; lower search.batch");
}

void describe_ranks(const study::Session& session) {
  const cluster::World& world = session.world();
  const std::string gpu = cluster::gpu_for_child(world, session.settings().device);
  const bool on_gpu = !session.placement().device.where.is_cpu();
  const std::string mine = fmt::format("{} has {} core(s){}", world.name(), world.cores(),
                                       on_gpu ? " and GPU " + gpu : "");
  for (const std::string& line : world.gather(mine)) log::info("{}", line);
}

void check_communication(study::Session& session) {
  const Watched watched("summing over the ranks");
  device::Reducer* reducer = session.reducer();
  if (!reducer) return;
  cluster::World& world = session.world();
  constexpr int kMebibytes = 16;  // about one gradient bucket
  const at::Tensor values =
      at::ones({(kMebibytes << 20) / int64_t{sizeof(float)}}, session.placement().device.options());
  const auto all_reduce = [&] {
    reducer->start(values);
    reducer->finish();
  };
  all_reduce();  // the first one also sets up the connections
  world.together([&] {
    if (!values.eq(world.size()).all().item<bool>()) {
      throw Error("a sum over the ranks came out wrong");
    }
  });

  constexpr int kRepetitions = 8;
  const Stopwatch stopwatch;
  for (int i = 0; i < kRepetitions; ++i) all_reduce();
  values[0].item<float>();  // synchronises the stream
  const double bandwidth = kRepetitions * values.nbytes() / stopwatch.seconds() / 1e9;
  // As in nccl-tests, the bus bandwidth is what each link carries in a ring.
  log::info(
      "the ranks can sum their gradients: an all-reduce of {} MiB runs at {:.3g} GB/s (bus "
      "bandwidth {:.3g} GB/s)",
      kMebibytes, bandwidth, bandwidth * 2 * (world.size() - 1) / world.size());
}

/// Writes a file as a lease is written, and has every rank look for it.
void check_file_system(study::Session& session) {
  cluster::World& world = session.world();
  const fs::path probe =
      world.broadcast(plan::existing_folder(session.run().path()) /
                      fmt::format(".shape-check-{:08x}", std::random_device{}()));
  world.on_leader([&] {
    try {
      publish_if_absent(probe, "SHAPE");
    } catch (const Error& error) {
      throw InputError("--run needs free space, and hard links within one directory: {}",
                       error.what());
    }
  });
  if (world.any(!exists(probe))) {
    log::warn("not every rank sees {}, so a proxy resumes only on the host that began it",
              probe.parent_path().string());
  }
  world.on_leader([&] { remove(probe); });
}

void require_disk(const fs::path& results, std::span<const Estimate> stages) {
  double needed = 0;
  for (const Estimate& stage : stages) needed += stage.disk_bytes;
  std::error_code absent;
  for (const auto& entry : fs::recursive_directory_iterator(results, absent)) {
    if (entry.is_regular_file()) needed -= double(entry.file_size()) / entry.hard_link_count();
  }
  const fs::path folder = plan::existing_folder(results);
  const double free = space(folder).available;
  if (needed <= free) return;
  throw InputError(
      "the study needs up to {} more on disk, but {} has {} free. Use another --run, or fewer "
      "or smaller models",
      gigabytes(needed), folder.string(), gigabytes(free));
}

void require_memory(const study::Session& session, const Estimate& stage, double host_bytes_held) {
  const cluster::World& world = session.world();
  const bool on_gpu = !session.placement().device.where.is_cpu();
  const auto require = [&](double needed, double limit, std::string_view place) {
    if (!(needed > limit)) return;
    throw InputError("the {} stage needs {} of the {} memory, which is {}. Lower {}", stage.stage,
                     std::isinf(needed) ? "more than all" : "about " + gigabytes(needed), place,
                     gigabytes(limit), stage.memory_keys);
  };
  if (on_gpu) require(stage.device_bytes, session.placement().gpu_memory, "GPU's");
  const double neighbours = std::ranges::count(world.hosts(), world.hosts()[world.rank()]);
  require(neighbours * (on_gpu ? host_bytes_held : stage.device_bytes) +
              (world.leads() ? stage.leader_bytes : 0),
          cluster::host_memory_limit(), "job's host");
}

void check_machine(study::Session& session) {
  describe_ranks(session);
  check_communication(session);
  check_file_system(session);
}

void check_needs(study::Session& session, std::span<const Estimate> stages,
                 const fs::path& results) {
  report::Table table = {{"stage", "time", "memory a rank", "disk"}};
  for (const Estimate& stage : stages) {
    table.push_back({stage.stage, std::isnan(stage.seconds) ? "-" : format_duration(stage.seconds),
                     gigabytes(stage.device_bytes), gigabytes(stage.disk_bytes)});
  }
  log::info("rough needs, from the start and in one job of {} rank(s):\n{}", session.world().size(),
            report::aligned(table));

  cluster::take_peak_host_memory();
  const double held = cluster::take_peak_host_memory();
  session.world().together([&] {
    for (const Estimate& stage : stages) require_memory(session, stage, held);
    if (session.world().leads()) require_disk(results, stages);
  });
  log::info("settings, data, devices, memory and disk are in order");
}

}  // namespace

void check(study::Session& session) {
  check_machine(session);
  describe_search(session.settings().search);
  const Watched watched("trying the stages out");
  check_needs(session, study::estimate_stages(session), session.run().path());
}

void check(cluster::World& world, const experiment::Study& whole) {
  check_variants(world, whole);
  const Watched watched("trying the stages out");
  const std::vector<Estimate> stages = price(world, whole);
  study::Session session(world, request_for(whole.variants.front()));
  check_machine(session);
  check_needs(session, stages, whole.folder);
}

}  // namespace shape::jobs
