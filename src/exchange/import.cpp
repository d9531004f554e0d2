#include <algorithm>

#include <fmt/ranges.h>

#include "base/betas.hpp"
#include "base/files.hpp"
#include "base/log.hpp"
#include "exchange/config.hpp"
#include "exchange/exchange.hpp"
#include "exchange/image_size.hpp"
#include "plan/inputs.hpp"
#include "process/method.hpp"
#include "store/compatibility.hpp"
#include "store/lease.hpp"

namespace shape::exchange {
namespace fs = std::filesystem;
namespace {

/// Early pipelines have no folder for each part.
fs::path find_config(const fs::path& pipeline, const char* part, const char* name) {
  for (const fs::path& file : {pipeline / part / name, pipeline / name}) {
    if (exists(file)) return file;
  }
  throw InputError("{} is not a diffusers pipeline: it has no {}/{}", pipeline.string(), part,
                   name);
}

/// A U-Net beside an autoencoder, say, does not draw pixels.
void refuse_other_parts(const fs::path& index) {
  if (!exists(index)) return;
  Config(index, {{"unet", nullptr}, {"scheduler", nullptr}}).refuse_mismatches();
}

fs::path find_weights(const fs::path& folder) {
  for (const char* ending : {"safetensors", "fp16.safetensors", "bf16.safetensors"}) {
    if (fs::path file = (folder / kWeights).replace_extension(ending); is_regular_file(file))
      return file;
  }
  throw InputError(
      "{} has no {}. SHAPE reads neither pickled nor sharded weights; load the pipeline in "
      "diffusers and save it again with save_pretrained",
      folder.string(), kWeights);
}

/// Dropout, which only training uses, stays. So does another spelling of the same network.
void adopt(NetworkSettings& network, UNet unet) {
  unet.network.dropout = network.dropout;
  const UNet present{network, unet.image_channels, unet.size};
  const bool is_plain =
      network.architecture == Architecture::unet && network.patch == 1 && !network.learned_variance;
  if (!is_plain || encode_unet(present) != encode_unet(unet)) network = unet.network;
}

/// A new run takes all that it can from the pipeline. One with results keeps what those rest on.
Settings settings_for(const store::Run& run, const Import& request, const UNet& unet,
                      const Scheduler& scheduler) {
  Settings settings = resolve(run.settings(), request.overrides);
  const bool has_models = !run.targets().empty() || !run.candidates().empty();
  settings.timesteps = scheduler.betas.size();
  settings.diffusion.prediction = scheduler.prediction;
  settings.diffusion.ladder.clear();
  settings.data.labels = false;
  if (!has_models) settings.sample.variance = scheduler.variance;
  adopt(settings.target.network, unet);
  if (!has_models && !run.search()) {
    if (settings.target_schedules == Settings{}.target_schedules) settings.target_schedules.clear();
    if (settings.data.resolution == 0 && unet.size[0] == unet.size[1]) {
      settings.data.resolution = unet.size[0];
    }
  }
  return settings;
}

void warn_of_sampling(const Scheduler& scheduler, const Settings& settings) {
  if (scheduler.variance != settings.sample.variance) {
    log::warn("the scheduler's variance_type is not the run's sample.variance, which is kept");
  }
  if (!scheduler.is_trailing) {
    log::warn(
        "the scheduler's timestep_spacing is not trailing, as SHAPE's is. The two sample alike "
        "only with all {} steps",
        settings.timesteps);
  }
}

}  // namespace

std::string import_target(const store::Run& run, const Import& request) {
  refuse_other_parts(request.folder / kModelIndex);
  const fs::path config = find_config(request.folder, "unet", kUNetConfig);
  const UNet unet = read_unet(config);
  const Scheduler scheduler =
      read_scheduler(find_config(request.folder, "scheduler", kSchedulerConfig));
  const NamedArrays weights = read_weights(find_weights(config.parent_path()), unet);
  const std::string spec = listing_spec(
      kImportedPrefix,
      request.name.empty() ? canonical(request.folder).filename().string() : request.name,
      scheduler.betas);

  const auto checked_settings = [&] {
    Settings settings = settings_for(run, request, unet, scheduler);
    // Measurements without their model would pass for the new one's.
    const fs::path folder = run.target(spec, settings.seed).path();
    for (const char* name : {"model.h5", "sampled", "spectra"}) {
      if (!exists(folder / name)) continue;
      throw InputError("{} is taken. Choose another --name, or delete that folder",
                       folder.string());
    }
    store::despite_writers([&] { store::require_compatible(run, {settings}); });
    std::erase(settings.target_schedules, short_name(spec));
    check(settings);
    process::make_method(spec, settings);
    plan::check_settings(run, settings, {});
    settings.target_schedules.push_back(short_name(spec));
    if (const ImageSize size = image_size(settings); size != unet.size) {
      throw InputError("the U-Net's sample_size is {}, but the run's images are {}",
                       fmt::join(unet.size, " × "), fmt::join(size, " × "));
    }
    return settings;
  };
  checked_settings();  // bad input leaves no folder behind
  create_directories(run.path());
  const store::Lease lease(run.path(), "import");
  const Settings settings = checked_settings();

  store::TargetHeader header{{settings}, spec, 0, settings.seed};
  header.provenance.settings.target.network.dropout = unet.network.dropout;
  const store::TargetFolder folder = run.target(spec, settings.seed);
  publish_bytes(folder.path() / kUNetConfig, encode_unet(unet));
  store::write_metrics(folder.metrics_file(), {header});
  store::write_model(folder.checkpoint_file(0), {header, weights, weights});  // for the Hessian
  lease.require_held();
  run.save_settings(settings);
  publish_link(folder.model_file(), folder.checkpoint_file(0));

  warn_of_sampling(scheduler, settings);
  return fmt::format(
      "{} is now a target of {}, whose target.* settings describe its U-Net.\n"
      "Next: shape_mpi --stage sample --run {}\n",
      short_name(spec), run.path().string(), run.path().string());
}

}  // namespace shape::exchange
