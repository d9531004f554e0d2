#include <unistd.h>

#include <algorithm>
#include <numeric>

#include <fmt/ranges.h>

#include "base/betas.hpp"
#include "base/files.hpp"
#include "base/log.hpp"
#include "exchange/exchange.hpp"
#include "exchange/image_size.hpp"
#include "plan/inputs.hpp"
#include "process/method.hpp"
#include "process/schedule.hpp"

namespace shape::exchange {
namespace fs = std::filesystem;
namespace {

using store::Subject;
using Files = std::map<fs::path, std::string>;

constexpr const char* kParts = R"({
  "_class_name": "DDPMPipeline",
  "scheduler": ["diffusers", "DDPMScheduler"],
  "unet": ["diffusers", "UNet2DModel"]
}
)";

Subject choose(const store::Run& run, Settings settings, const Export& request) {
  if (!request.schedule.empty() || settings.target_schedules.size() != 1) {
    settings.target_schedules = {request.schedule.empty() ? "best" : request.schedule};
  }
  settings = resolve(settings, {});  // it may be a file
  if (request.seed) settings.target_seeds.list = {*request.seed};
  Subject subject = run.wanted_targets(settings).front();
  if (request.seed && request.seed != subject.seed) {
    throw InputError("--seed: {} has only the seed {}", subject.name, subject.seed);
  }
  if (!subject.schedule.empty()) return subject;
  throw InputError(
      "{} has no finished search of {} trials, and so no best. Run --stage search, or name a "
      "--schedule",
      run.path().string(), settings.search.trials);
}

/// Passing over these in silence would let a user take the export for that model.
void refuse_other_models(const store::Run& run, const Subject& subject) {
  constexpr std::string_view kAdvice = "Run --stage target, or take the schedule with --betas";
  if (const auto header = subject.folder().header()) {
    if (header->schedule != subject.schedule) {
      throw InputError("the model in {} is superseded: {} is now another schedule. {}",
                       subject.path.string(), subject.name, kAdvice);
    }
    throw InputError("the model in {} is unfinished, at step {} of {}. {}", subject.path.string(),
                     header->step, subject.steps, kAdvice);
  }
  std::vector<uint32_t> seeds;
  for (const store::TargetFolder& folder : run.targets()) {
    const auto header = folder.name() == subject.folder().name() ? folder.header() : std::nullopt;
    if (header) seeds.push_back(header->seed);
  }
  if (seeds.empty()) return;
  throw InputError("{} has no model with seed {}; choose --seed from {}", subject.name,
                   subject.seed, seeds);
}

void refuse_if(bool differs, const std::string& ours, std::string_view theirs) {
  if (!differs) return;
  throw InputError("{}, but diffusers' {}. Only --betas can export this target", ours, theirs);
}

process::Ladder training_ladder(const Subject& subject, const Settings& settings) {
  return process::make_ladder(subject.schedule, settings.timesteps, settings.data.spectrum);
}

Scheduler scheduler_of(const Subject& subject, const Settings& settings, bool is_float_data) {
  const Prediction prediction = settings.diffusion.prediction;
  refuse_if(size_t(prediction) >= kTheirPredictions.size(),
            fmt::format("diffusion.prediction is {}", kPredictionNames[int(prediction)]),
            "DDPMScheduler predicts only epsilon, v or x0");
  refuse_if(settings.sample.variance == Variance::learned, "sample.variance is learned",
            "DDPMPipeline cannot carry this network's variance");
  const process::Method method = process::make_method(subject.schedule, settings);
  refuse_if(method.sampling_levels(2) != process::timestep_spacing(method.ladder, 2),
            "the ladder is cut afresh for each number of steps",
            "DDPMScheduler takes some of T fixed timesteps");
  if (is_float_data && method.scaling(method.sampling_levels(1)[0]).is_blind()) {
    log::warn(
        "at the noisiest timesteps SHAPE guesses the data's mean, where diffusers magnifies the "
        "network's error over 1,000 times. A model with diffusion.prediction = v is safe in both");
  }
  const std::span<const double> betas = method.ladder.betas();
  if (!std::ranges::equal(betas, training_ladder(subject, settings).betas())) {
    log::warn(
        "the scheduler has the ladder that {} samples on. --betas gives the levels that it trains "
        "on",
        subject.name);
  }
  return {{betas.begin(), betas.end()}, settings.sample.variance, true, prediction, !is_float_data};
}

void add_model(Files& files, const Subject& subject, const Settings& settings) {
  const fs::path file = subject.folder().model_file();
  const store::Provenance made = store::read_header(file).provenance;
  const NetworkSettings& network = made.settings.target.network;
  refuse_if(network.architecture != Architecture::unet,
            fmt::format("target.backbone is {}", kArchitectureNames[int(network.architecture)]),
            "DDPMPipeline is written only for DDPM's U-Net");
  refuse_if(network.learned_variance, "target.learned_variance is true",
            "DDPMPipeline cannot carry this network's variance");
  refuse_if(made.settings.data.labels, "data.labels is true", "DDPMPipeline takes no labels");
  refuse_if(network.patch > 1, fmt::format("target.patch is {}", network.patch),
            "UNet2DModel has no patches");
  const ImageSize size = image_size(subject.folder(), settings);
  refuse_if(std::gcd(size[0], size[1]) % (1 << (network.multipliers.size() - 1)) != 0,
            fmt::format("the network pads its {} × {} images", size[1], size[0]),
            "UNet2DModel needs sides that halve at each of target.multipliers' levels");

  const NamedArrays weights = store::read_weights(file, "ema");
  if (!subject.is_trained()) throw Error("a job has just replaced {}", file.string());
  const int channels = weights.at("conv_out.bias").values.size();
  files[fs::path("unet") / kUNetConfig] = encode_unet({network, channels, size});
  files[fs::path("unet") / kWeights] = encode_weights(weights);
  if (!made.is_float_data) {
    files[kModelIndex] = kParts;
    return;
  }
  // DDPMPipeline would clip its results to a picture's range.
  const NamedArrays units = store::read_weights(file, "units");
  files[kUnits] = fmt::format("{{\"mean\": {}, \"deviation\": {}}}\n", units.at("mean").values,
                              units.at("deviation").values);
}

bool has_float_data(const store::Run& run, const Subject& subject) {
  if (const auto header = subject.folder().header()) return header->provenance.is_float_data;
  const auto search = run.search();
  return search && search->provenance.is_float_data;
}

/// These are choices of a call in diffusers, and no part of its folder.
void warn_of_sampling(const Settings& settings) {
  if (settings.sample.sampler == Sampler::ddim) {
    log::warn(
        "sample.sampler is ddim, but DDPMPipeline is ancestral. For this run's images, load the "
        "folder with DDIMPipeline and call it with use_clipped_model_output=True");
  } else if (settings.sample.sampler != Sampler::ancestral) {
    log::warn("sample.sampler is {}, but DDPMPipeline is ancestral, and so gives other images",
              kSamplerNames[int(settings.sample.sampler)]);
  } else if (settings.sample.variance == Variance::large &&
             settings.sample.steps < settings.timesteps) {
    log::warn(
        "sample.variance is large: with fewer than {} steps diffusers then adds noise to the "
        "finished image, which SHAPE does not",
        settings.timesteps);
  }
}

void require_room(std::string_view option, const fs::path& path, bool may_be_empty_folder) {
  if (exists(path) && !(may_be_empty_folder && is_directory(path) && fs::is_empty(path))) {
    throw InputError("{}: {} already exists. Delete it, or choose another name", option,
                     path.string());
  }
  const fs::path parent = plan::existing_folder(path.parent_path());
  if (is_directory(parent) && access(parent.c_str(), W_OK) == 0) return;
  throw InputError("{}: {} is not a folder that you can write to", option, parent.string());
}

/// Whole or not at all. The last step fails if `folder` has got a file meanwhile.
void publish_folder(const fs::path& folder, const Files& files) {
  const fs::path sibling =
      folder.parent_path() / fmt::format(".export-{}-{}", getpid(), time(nullptr));
  try {
    for (const auto& [name, bytes] : files) publish_bytes(sibling / name, bytes);
    fs::rename(sibling, folder);
  } catch (...) {
    std::error_code ignored;
    fs::remove_all(sibling, ignored);
    throw;
  }
}

}  // namespace

std::string export_target(const store::Run& run, const Export& request) {
  if (request.diffusers.empty() && request.betas.empty()) {
    throw InputError("say what to write: --diffusers DIR, --betas FILE or both");
  }
  const Subject subject = choose(run, run.settings(), request);
  const Settings settings = with_method(run.settings(), subject.schedule);
  const process::Ladder ladder = training_ladder(subject, settings);
  const BetasFormat format = betas_format(request.betas);
  if (!request.betas.empty()) {
    if (format == BetasFormat::none) {
      throw InputError("--betas: {} must end in .json or .npy", request.betas.string());
    }
    require_room("--betas", absolute(request.betas), false);
  }

  std::string report;
  if (!request.diffusers.empty()) {
    const fs::path folder = (weakly_canonical(absolute(request.diffusers)) / "").parent_path();
    require_room("--diffusers", folder, true);
    Files files;
    const bool is_float_data = has_float_data(run, subject);
    if (subject.is_trained()) {
      add_model(files, subject, settings);
      report = fmt::format("{} holds the {} of {}.\n", folder.string(),
                           is_float_data ? "U-Net, scheduler and units" : "pipeline", subject.name);
    } else {
      refuse_other_models(run, subject);
      report = fmt::format("{} holds only the scheduler of {}, which has no model yet.\n",
                           folder.string(), subject.name);
    }
    files[fs::path("scheduler") / kSchedulerConfig] =
        encode_scheduler(scheduler_of(subject, settings, is_float_data));
    publish_folder(folder, files);
    warn_of_sampling(settings);
  }
  if (!request.betas.empty()) {
    require_room("--betas", absolute(request.betas), false);  // it may be one of those files
    publish_bytes(request.betas, encode_betas(ladder.betas(), format));
    report += fmt::format("{} holds the betas of {}.\n", request.betas.string(), subject.name);
  }
  if (changes_settings(subject.schedule) && (!request.betas.empty() || !subject.is_trained())) {
    const auto& [prediction, sampling_ladder, draw, weight] = settings.diffusion;
    log::warn(
        "{} is more than betas: it trains with the draw {} and the weight {}, and predicts {}. "
        "docs/exchange.md shows how",
        subject.name, draw, weight, kPredictionNames[int(prediction)]);
  }
  return report;
}

}  // namespace shape::exchange
