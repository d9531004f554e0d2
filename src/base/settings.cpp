#include "base/settings.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <optional>

#include "base/betas.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/schema.hpp"
#include "base/spec.hpp"

namespace shape {
namespace {

constexpr unsigned kNothing = 0;
constexpr unsigned kAnySearch = kCommandSearch | kProxySearch;
constexpr unsigned kAnyModel = kProxySearch | kTarget;
constexpr unsigned kEverything = kAnySearch | kTarget;

constexpr size_t kMaxFileBytes = 1'000'000;

std::vector<std::string> names(const auto& list) { return {list.begin(), list.end()}; }

// clang-format off
Schema declare_common(Settings& s) {
  return {
      {"seed", &s.seed, kEverything, "Fixes initial weights, data order, noise and suggestions.", {0, UINT32_MAX}},
      {"device", Choice(&s.device.choice, {"auto", "cpu", "cuda"}), kNothing, "`auto` takes the GPU where there is one."},
      {"precision", Choice(&s.device.precision, {"auto", "float32", "bf16", "fp16"}), kAnyModel, "`auto` is float32 on a CPU, and on a GPU bf16, or fp16 before Ampere."},
      {"threads", &s.device.threads, kNothing, "CPU threads a rank; 0 is the rank's share of its cores.", {0, 1024}},
      {"cache", &s.cache, kNothing, "Where `shape fetch` puts downloads, and where decoded data and the features of real images are kept."},
      {"cuda.fused_norm", &s.device.fused_norm, kNothing, "Use SHAPE's kernels for norms rather than LibTorch's."},
      {"cuda.graph", &s.device.graph, kNothing, "Replay the training step as one CUDA graph."},
      {"data.path", &s.data.path, kNothing, "`cifar10`, `cifar100`, `builtin`, a folder, an archive or an array file. It may change if the pixels do not."},
      {"data.test_path", &s.data.test_path, kNothing, "Test images, for `evaluate`. If empty, those in `data.path`, or else the validation images."},
      {"data.resolution", &s.data.resolution, kAnyModel, "Crop to a square and resize to this; 0 keeps the size.", {0, 1024}},
      {"data.limit", &s.data.limit, kAnyModel, "Use this many images, spread over the set; 0 uses all."},
      {"data.validation", &s.data.validation, kAnyModel, "Images held out of training, up to a fifth of the set.", {2, 1e6}},
      {"data.labels", &s.data.labels, kAnyModel, "Condition the models on the images' classes."},
      {"data.stream", &s.data.stream, kNothing, "Leave the images on the host even if they would fit on the GPU."},
      {"data.spectrum", &s.data.spectrum, kNothing, "Filled in from the data, for the schedule `constant-rate`."},
      {"diffusion.timesteps", &s.timesteps, kEverything, "T, the length of every schedule.", {2, 1e5}},
  };
}

Schema declare_method(AugmentSettings& a, DiffusionSettings& d) {
  constexpr unsigned kShapes = kAnyModel | kOfMethod;
  return {
      {"data.flip", &a.flip, kShapes, "Mirror training images at random."},
      {"data.cutout", &a.cutout, kShapes, "The chance of blanking a random square, half a side wide.", {0, 1}},
      {"data.mixup", &a.mixup, kShapes, "Blend pairs of images, by shares from Beta(this, this); 0 does not.", {0, 2}},
      {"data.label_dropout", &a.label_dropout, kShapes, "The chance of hiding a label, so that sampling can be guided.", {0, 0.9}},
      {"diffusion.prediction", Choice(&d.prediction, names(kPredictionNames)), kShapes, "What the network puts out, and how its input is scaled."},
      {"diffusion.ladder", &d.ladder, kShapes, "A schedule to sample on, whichever one trains. If empty, each has its own."},
      {"diffusion.draw", &d.draw, kShapes, "How training draws timesteps: uniform, beta, logit-normal or adaptive."},
      {"diffusion.weight", &d.weight, kShapes, "The loss's weight at each level: none, min-snr, p2 or sigmoid."},
  };
}

Schema declare_search(SearchSettings& s) {
  return {
      {"search.trials", &s.trials, kTransfer, "Candidates in all. A larger value extends the search.", {1, 5000}},
      {"search.initial", &s.initial, kNothing, "How many of them are Sobol points.", {1, 5000}},
      {"search.batch", &s.batch, kNothing, "Candidates in each later round.", {1, 256}},
      {"search.rungs", &s.rungs, kAnySearch, "Times that a candidate is scored, and may be pruned, before it is fully trained.", {0, 5}},
      {"search.reduction", &s.reduction, kAnySearch, "One candidate in this many goes on from a rung, to this many times the steps.", {2, 16}},
      {"search.device_hours", &s.device_hours, kTransfer, "Start no trial that would take the proxies' time past this; 0 is no limit.", {0, 1e8}},
      {"search.patience", &s.patience, kTransfer, "End once this many trials in a row bring no lower score; 0 goes on.", {0, 5000}},
      {"search.starts", &s.starts, kAnySearch, "Schedules whose nearest candidates take the place of the first Sobol points."},
      {"search.warm_start", &s.warm_start, kAnySearch, "An earlier run, whose best trials join `search.starts`."},
      {"search.family", Choice(&s.family, {"auto", "spline", "log-snr"}), kAnySearch, "Whether the control points are values of β or of log-SNR. `auto` is the second, but for `search.command` or other bounds on β."},
      {"search.vary_draw", &s.vary_draw, kAnySearch, "Also search the α and β of `diffusion.draw = beta`, unless the run sets a draw."},
      {"search.vary_weight", &s.vary_weight, kAnySearch, "Also search the bias of `diffusion.weight = sigmoid`, unless the run sets a weight."},
      {"search.control_points", &s.control_points, kAnySearch, "K, the number of control points.", {2, 64}},
      {"search.theta_min", &s.theta_min, kAnySearch, "A spline's lowest control point.", {1e-12, 0.999}},
      {"search.theta_max", &s.theta_max, kAnySearch, "A spline's highest control point.", {1e-12, 0.999}},
      {"search.reach_noise", &s.reach_noise, kAnySearch, "Only try schedules that end in noise."},
      {"search.objective", Choice(&s.objective, names(kScoreNames)), kProxySearch, "What scores a proxy."},
      {"search.kappa_weight", &s.kappa_weight, kProxySearch, "Minimise the objective times κ_sap to this power; 0 leaves κ_sap unmeasured.", {0, 10}},
      {"search.samples", &s.samples, kProxySearch, "Images that each proxy draws to be scored.", {2, 1e6}},
      {"search.sampler", Choice(&s.sampler, names(kSamplerNames)), kProxySearch, "How it draws them."},
      {"search.sample_steps", &s.sample_steps, kProxySearch, "Sampling steps for those images.", {1, 1e5}},
      {"search.baselines", &s.baselines, kNothing, "Schedules to score beside the candidates."},
      {"search.finalists", &s.finalists, kNothing, "Candidates to score again, with the baselines, on fresh seeds.", {1, 100}},
      {"search.repeats", &s.repeats, kNothing, "How many fresh seeds; with 0 the lowest score wins.", {0, 100}},
      {"search.lanes", &s.lanes, kNothing, "Proxies that a rank trains at once; 0 is up to 4 on a GPU, and one a thread on a CPU.", {0, 16}},
      {"search.asynchronous", &s.asynchronous, kNothing, "Give a free rank a new candidate at once. The trials then depend on timing."},
      {"search.command", &s.command, kAnySearch, "A program and its arguments, to run in place of the proxy."},
      {"search.prune_command", &s.prune_command, kAnySearch, "Apply `search.rungs` to that program too."},
      {"search.timeout_seconds", &s.timeout_seconds, kNothing, "When that program is killed and its trial fails.", {0.01, 1e8}},
  };
}

Schema declare_model(const std::string& name, ModelSettings& s, unsigned shapes, unsigned steps_shape) {
  NetworkSettings& n = s.network;
  TrainingSettings& t = s.training;
  shapes |= kOfMethod;
  return {
      {name + ".backbone", Choice(&n.architecture, names(kArchitectureNames)), shapes, "DDPM's U-Net, ADM's, or a diffusion transformer."},
      {name + ".learned_variance", &n.learned_variance, shapes, "Also learn the variance of each ancestral step."},
      {name + ".channels", &n.channels, shapes, "The U-Net's base width; a multiple of 8 and of `groups`.", {8, 1024}},
      {name + ".multipliers", &n.multipliers, shapes, "Each level's width over the base width.", {1, 128}},
      {name + ".blocks", &n.blocks, shapes, "Residual blocks a level.", {1, 16}},
      {name + ".attention_levels", &n.attention_levels, shapes, "Levels with attention, from 0. With any, the middle block has it too.", {0, 9}},
      {name + ".head_channels", &n.head_channels, shapes, "Channels an attention head.", {1, 1024}},
      {name + ".groups", &n.groups, shapes, "GroupNorm's groups.", {1, 1024}},
      {name + ".patch", &n.patch, shapes, "Fold squares of this side into channels.", {1, 16}},
      {name + ".dropout", &n.dropout, shapes, "Dropout in the residual blocks.", {0, 0.9}},
      {name + ".dit.width", &n.dit.width, shapes, "The transformer's width; a multiple of 8 and of its heads.", {8, 2048}},
      {name + ".dit.depth", &n.dit.depth, shapes, "Its blocks.", {1, 64}},
      {name + ".dit.heads", &n.dit.heads, shapes, "Its attention heads.", {1, 256}},
      {name + ".dit.patch", &n.dit.patch, shapes, "The side of the square that makes a token.", {1, 32}},
      {name + ".steps", &t.steps, steps_shape, "Training steps.", {1, 1e8}},
      {name + ".batch", &t.batch, shapes, "Examples a step, over all ranks.", {1, 65536}},
      {name + ".micro_batch", &t.micro_batch, kOfMethod, "Most examples on a device at once; lower it to save memory.", {1, 65535}},
      {name + ".learning_rate", &t.learning_rate, shapes, "Adam's step size.", {1e-12, 1e12}},
      {name + ".warmup_steps", &t.warmup_steps, shapes, "Steps over which it rises from zero.", {0, 1e8}},
      {name + ".adam_beta1", &t.adam_beta1, shapes, "Decay of Adam's first moment.", {0, 0.999999}},
      {name + ".adam_beta2", &t.adam_beta2, shapes, "Decay of Adam's second moment.", {0, 0.999999}},
      {name + ".clip", &t.clip, shapes, "Largest gradient norm; 0 does not clip.", {0, 1e12}},
      {name + ".ema_decay", &t.ema_decay, shapes, "Decay of the weights' moving average.", {0, 0.999999}},
      {name + ".ema_warmup", &t.ema_warmup, shapes, "Cap that decay at n / (n + 9) in update n."},
  };
}

Schema declare_measurements(Settings& s) {
  HessianSettings& h = s.hessian;
  return {
      {"sample.sampler", Choice(&s.sample.sampler, names(kSamplerNames)), kTransfer | kOfMethod, "How a target draws its samples."},
      {"sample.variance", Choice(&s.sample.variance, names(kVarianceNames)), kTransfer | kOfMethod, "The ancestral sampler's noise: the posterior's, β, or the network's choice."},
      {"sample.steps", &s.sample.steps, kTransfer | kOfMethod, "Sampling steps; more than T count as T.", {1, 1e5}},
      {"sample.guidance", &s.sample.guidance, kTransfer | kOfMethod, "Classifier-free guidance: 1 is none, and 0 ignores the labels.", {0, 100}},
      {"sample.count", &s.sample.count, kTransfer, "Images in each target's `samples.h5`.", {4, 1e6}},
      {"sample.preview", &s.sample.preview, kNothing, "Images in each target's `samples.png`.", {1, 1024}},
      {"evaluate.scores", &s.evaluate.scores, kTransfer, "Any of fid, sfid, kid, precision, recall, dinov2, frechet and sparsity. The first ranks the schedules."},
      {"evaluate.images", &s.evaluate.images, kNothing, "Folders or archives of images made elsewhere, to score as well."},
      {"evaluate.dinov2_grid", &s.evaluate.dinov2_grid, kTransfer, "Patches along a side for dinov2. Fewer are quicker, and rename the score.", {1, 37}},
      {"hessian.steps", &h.steps, kNothing, "Training steps to analyse; if empty, the halfway one. Set it before training passes them.", {1, 1e8}},
      {"hessian.eigenvalues", &h.eigenvalues, kTransfer, "How many eigenvalues, by magnitude.", {2, 200}},
      {"hessian.batches", &h.batches, kTransfer, "Validation batches, each with its own Hessian.", {1, 1000}},
      {"hessian.batch", &h.batch, kTransfer, "Examples in each.", {1, 65535}},
      {"hessian.micro_batch", &h.micro_batch, kNothing, "Most examples on a device at once; lower it to save memory.", {1, 65535}},
      {"hessian.tolerance", &h.tolerance, kTransfer, "Largest residual, relative to its eigenvalue.", {1e-5, 0.5}},
      {"hessian.max_products", &h.max_products, kNothing, "When Lanczos gives up, with a warning.", {1, 1e6}},
      {"hessian.probes", &h.probes, kNothing, "Random vectors for the trace and the negative share; 0 skips both.", {0, 1000}},
      {"hessian.probe_steps", &h.probe_steps, kNothing, "Lanczos steps for each.", {1, 1000}},
      {"transfer.candidates", &s.transfer.candidates, kTransfer, "Trials to train at target size: 3 or more, or 0 for none.", {0, 100}},
      {"transfer.steps", &s.transfer.steps, kTransfer, "Their training steps; 0 is `target.steps`.", {0, 1e8}},
  };
}

// clang-format on

// A later stage may start in another folder, and no shell expands "~" in a settings file.
std::string absolute_path(std::string_view key, std::string path) {
  if (path.empty()) throw InputError("{} is empty, but must be a path", key);
  const char* home = std::getenv("HOME");
  if (home != nullptr && (path == "~" || path.starts_with("~/"))) path.replace(0, 1, home);
  return std::filesystem::absolute(path);
}

std::string images_path(std::string_view key, const std::string& path) {
  return path == "builtin" || path == "cifar10" || path == "cifar100" ? path
                                                                      : absolute_path(key, path);
}

void read_betas_files(std::string_view key, std::vector<std::string>& schedules) {
  for (std::string& spec : schedules) {
    const auto [schedule, additions] = split_spec(spec);
    if (betas_format(schedule) == BetasFormat::none) continue;
    const std::filesystem::path file = absolute_path(key, schedule);
    spec = listing_spec(kBetasPrefix, file.stem().string(), read_betas(file)) + additions;
  }
}

/// The first setting that `results` depend on and that differs: its key, old value and new one.
std::optional<std::array<std::string, 3>> first_change(Settings& stored, Settings& now,
                                                       Results results) {
  const Schema before = declare(stored);
  const Schema after = declare(now);
  for (size_t i = 0; i < before.size(); ++i) {
    if ((before[i].shapes & results) == 0 || before[i].value() == after[i].value()) continue;
    return {{before[i].key, before[i].value(), after[i].value()}};
  }
  return std::nullopt;
}

}  // namespace

// clang-format off
Schema declare(Settings& s) {
  const Schema parts[] = {
      declare_common(s),
      declare_method(s.augment, s.diffusion),
      declare_search(s.search),
      declare_model("proxy", s.proxy, kProxySearch, kAnySearch),
      {{"proxy.shrink", &s.proxy_shrink, kProxySearch, "Shrink the proxy's images by this factor.", {1, 64}},
       {"proxy.data", &s.proxy_path, kNothing, "Other data for the proxies, in any form that `data.path` takes."},
       {"proxy.resolution", &s.proxy_resolution, kProxySearch, "For the proxies, in place of `data.resolution`; 0 leaves that.", {0, 1024}}},
      declare_model("target", s.target, kTarget, kTransfer),
      {{"target.schedules", &s.target_schedules, kNothing, "The schedules, or whole methods, to train at full size."},
       {"target.seeds", &s.target_seeds, kNothing, "How many seeds train each, counting from `seed`; or the seeds themselves.", {1, 100}},
       {"target.validate_every", &s.validate_every, kNothing, "Steps between points of the validation curve.", {1, 1e8}}},
      declare_measurements(s),
      {{"checkpoint.every_seconds", &s.checkpoint.every_seconds, kNothing, "Time between the checkpoints of a target or a proxy.", {0.01, 1e8}},
       {"checkpoint.every_steps", &s.checkpoint.every_steps, kNothing, "Also checkpoint a target at multiples of this step; 0 does not."},
       {"cluster.stop_seconds", &s.cluster.stop_seconds, kNothing, "Stop this long before SLURM's time limit; 0 is 120, or a quarter of a shorter job.", {0, 1e6}},
       {"cluster.silence_seconds", &s.cluster.silence_seconds, kNothing, "End the job when a rank sends no heartbeat for this long.", {2, 1e8}},
       {"cluster.stall_seconds", &s.cluster.stall_seconds, kNothing, "End the job when a rank's work makes no progress for this long.", {1, 1e8}}},
  };
  // clang-format on
  Schema schema;
  for (const Schema& part : parts) schema.insert(schema.end(), part.begin(), part.end());
  return schema;
}

std::vector<Score> EvaluateSettings::wanted() const {
  std::vector<Score> named(scores.size());
  std::ranges::transform(scores, named.begin(), sample_score_named);
  return named;
}

std::string EvaluateSettings::grid_mark() const {
  return dinov2_grid == EvaluateSettings().dinov2_grid ? "" : fmt::format("_grid{}", dinov2_grid);
}

std::string SearchSettings::score_name() const {
  if (!command.empty()) return "score";
  const bool is_flipped = as_cost(objective, 0) > 0;
  std::string cost = fmt::format("{}{}", is_flipped ? "1 - " : "", name_of(objective));
  if (kappa_weight == 0) return cost;
  return fmt::format("{} × kappa^{}", is_flipped ? '(' + cost + ')' : cost, kappa_weight);
}

bool SearchSettings::is_in_log_snr() const {
  if (family != Family::automatic) return family == Family::log_snr;
  const SearchSettings usual;
  return command.empty() && theta_min == usual.theta_min && theta_max == usual.theta_max;
}

bool Settings::searches_draw() const {
  return search.vary_draw && search.command.empty() && diffusion.draw == DiffusionSettings().draw;
}

bool Settings::searches_weight() const {
  // A smaller weight would lower the objective `paper` for nothing.
  return search.vary_weight && search.command.empty() && search.objective != Score::paper &&
         diffusion.weight == DiffusionSettings().weight;
}

DataSettings Settings::proxy_data() const {
  DataSettings own = data;
  if (!proxy_path.empty()) own.path = proxy_path;
  if (proxy_resolution > 0) own.resolution = proxy_resolution;
  return own;
}

std::vector<uint32_t> Settings::seeds_of_targets() const {
  std::vector<uint32_t> seeds;
  for (const uint32_t listed : target_seeds.list) {
    if (std::ranges::count(seeds, listed) == 0) seeds.push_back(listed);
  }
  for (int i = 0; target_seeds.list.empty() && i < target_seeds.count; ++i)
    seeds.push_back(seed + i);
  return seeds;
}

Settings resolve(Settings settings, const Overrides& overrides) {
  const Schema schema = declare(settings);
  for (const auto& file : overrides.files) {
    apply_toml(schema, read_file(file, kMaxFileBytes), file.string());
  }
  for (const auto& assignment : overrides.assignments) apply_assignment(schema, assignment);

  settings.cache = absolute_path("cache", settings.cache);
  settings.data.path = images_path("data.path", settings.data.path);
  if (std::string& test = settings.data.test_path; !test.empty())
    test = images_path("data.test_path", test);
  if (std::string& proxy = settings.proxy_path; !proxy.empty())
    proxy = images_path("proxy.data", proxy);
  for (std::string& images : settings.evaluate.images) {
    images = images_path("evaluate.images", images);
    if (images.size() > 1 && images.ends_with('/')) images.pop_back();
  }
  if (std::string& run = settings.search.warm_start; !run.empty())
    run = absolute_path("search.warm_start", run);
  read_betas_files("search.starts", settings.search.starts);
  read_betas_files("search.baselines", settings.search.baselines);
  read_betas_files("target.schedules", settings.target_schedules);
  check(settings);
  return settings;
}

std::string to_toml(Settings settings) { return to_lines(declare(settings)); }

std::string to_commented_toml(Settings settings) {
  std::string text;
  for (const Setting& setting : declare(settings)) {
    text += fmt::format("# {} Takes {}.\n{} = {}\n\n", setting.help, setting.allowed(), setting.key,
                        setting.value());
  }
  return text;
}

Settings from_toml(std::string_view text, std::string_view source) {
  // Runs from before 0.4.0 lack these keys, and searched splines alone.
  Settings settings{.search = {.family = Family::spline, .vary_draw = false, .vary_weight = false}};
  apply_toml(declare(settings), text, source);
  return settings;
}

bool are_compatible(Settings stored, Settings now, Results results) {
  return !first_change(stored, now, results);
}

void require_compatible(Settings stored, Settings now, Results results,
                        const std::filesystem::path& place) {
  const auto change = first_change(stored, now, results);
  if (!change) return;
  const auto& [key, before, after] = *change;
  throw InputError("{} is now {}, but {} was made with {}. Keep that value or use another --run",
                   key, after, place.string(), before);
}

std::string settings_reference() {
  Settings defaults;
  std::string table = "| Key | Default | Takes | Fixed by | Meaning |\n|---|---|---|---|---|\n";
  for (const Setting& setting : declare(defaults)) {
    const bool search = (setting.shapes & kAnySearch) != 0;
    const bool target = (setting.shapes & kTarget) != 0;
    table += fmt::format("| `{}` | `{}` | {} | {}{}{} | {} |\n", setting.key, setting.value(),
                         setting.allowed(), search ? "search" : "", search && target ? ", " : "",
                         target ? "target" : "", setting.help);
  }
  return table;
}

}  // namespace shape
