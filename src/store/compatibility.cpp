#include "store/compatibility.hpp"

#include <algorithm>

#include "base/betas.hpp"

namespace shape::store {
namespace fs = std::filesystem;
namespace {

void require_growth(std::string_view key, int steps, const TargetFolder& folder, int stored) {
  if (steps >= stored) return;
  throw InputError("{} is now {}, but {} is already at {}; it can only grow", key, steps,
                   folder.path().string(), stored);
}

void require_same_origin(const Provenance& stored, const Provenance& now, Results results,
                         const fs::path& place) {
  shape::require_compatible(stored.settings, now.settings, results, place);
  if (stored.data.empty() || now.data.empty() || stored.data == now.data) return;
  const auto path = [&](const Settings& settings) {
    return results == kTarget ? settings.data.path : settings.proxy_data().path;
  };
  throw InputError(
      "{} is now {}, but {} was made with other images, from {}. Go back to those or use "
      "another --run",
      path(now.settings) == now.settings.data.path ? "data.path" : "proxy.data", path(now.settings),
      place.string(), path(stored.settings));
}

/// An imported model fixes only its own shape. Its first measurement fixes the images.
void require_fit_for_import(const TargetFolder& folder, const Settings& stored,
                            const Provenance& now) {
  Settings kept = now.settings;
  kept.seed = stored.seed;
  kept.timesteps = stored.timesteps;
  kept.diffusion.prediction = stored.diffusion.prediction;
  kept.diffusion.ladder = stored.diffusion.ladder;
  kept.data.labels = stored.data.labels;
  kept.data.resolution = stored.data.resolution;
  kept.target.network = stored.target.network;
  kept.target.network.dropout = now.settings.target.network.dropout;
  shape::require_compatible(kept, now.settings, kTarget, folder.path());

  for (auto file = fs::recursive_directory_iterator(folder.path()); file != end(file); ++file) {
    if (file.depth() == 0 || file->path().extension() != ".h5") continue;
    try {
      Provenance measured = read_header(file->path()).provenance;
      measured.settings.target = now.settings.target;  // the rest of it concerns training
      require_same_origin(measured, now, kTarget, file->path());
      return;
    } catch (const Damaged&) {
      continue;  // the stage that needs it says so
    }
  }
}

}  // namespace

void require_compatible(const Run& run, const Provenance& now, const Provenance& of_proxies) {
  if (const auto record = run.search(); record && record->history.has_a_score()) {
    const bool by_command = !record->provenance.settings.search.command.empty();
    require_same_origin(record->provenance, of_proxies, by_command ? kCommandSearch : kProxySearch,
                        run.search_file());
    if (now.settings.search.trials < std::ssize(record->history.trials)) {
      throw InputError("search.trials is now {}, but {} already has {}; it can only grow",
                       now.settings.search.trials, run.search_file().string(),
                       record->history.trials.size());
    }
  }
  for (const TargetFolder& folder : run.targets()) {
    const auto header = folder.header();
    if (!header) continue;
    if (header->schedule.starts_with(kImportedPrefix)) {
      require_fit_for_import(folder, header->provenance.settings, now);
      continue;
    }
    require_same_origin(header->provenance, now.of_method(header->schedule), kTarget,
                        folder.path());
    const bool wanted = std::ranges::any_of(
        now.settings.target_schedules,
        [&](const std::string& name) { return run.target(name, 0).name() == folder.name(); });
    if (wanted) {
      require_growth("target.steps", now.settings.target.training.steps, folder, header->step);
    }
  }
  for (const TargetFolder& folder : run.candidates()) {
    if (const auto header = folder.header())
      require_same_origin(header->provenance, now.of_method(header->schedule), kTarget,
                          folder.path());
  }
}

void require_candidates_to_grow(const Run& run, const Settings& now) {
  for (const TargetFolder& folder : run.candidates()) {
    if (const auto header = folder.header())
      require_growth("transfer.steps", now.transfer_steps(), folder, header->step);
  }
}

}  // namespace shape::store
