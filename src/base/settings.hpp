#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "base/schema.hpp"
#include "base/score.hpp"

// Every setting's type and default. settings.cpp gives each its key, bounds and meaning.
namespace shape {

enum class DeviceChoice { automatic, cpu, cuda };
enum class Precision { automatic, float32, bf16, fp16 };
enum class Prediction { epsilon, v, x0, edm, score, flow };
enum class Architecture { unet, adm, dit };
enum class Sampler { ancestral, ddim, heun, langevin, dpm_solver };
enum class Family { automatic, spline, log_snr };
enum class Variance { small, large, learned };

inline constexpr std::array kPredictionNames = {"epsilon", "v", "x0", "edm", "score", "flow"};
inline constexpr std::array kArchitectureNames = {"unet", "adm", "dit"};
inline constexpr std::array kSamplerNames = {"ancestral", "ddim", "heun", "langevin", "dpm-solver"};
inline constexpr std::array kVarianceNames = {"small", "large", "learned"};

struct DeviceSettings {
  DeviceChoice choice = DeviceChoice::automatic;
  Precision precision = Precision::automatic;
  int threads = 0;
  bool fused_norm = true;
  bool graph = true;
};

struct DataSettings {
  std::string path = "cifar10";
  std::string test_path;
  int resolution = 0;
  int limit = 0;
  int validation = 2000;
  bool labels = false;
  bool stream = false;
  std::string spectrum;
};

/// What training does to an example besides adding noise.
struct AugmentSettings {
  bool flip = true;
  double cutout = 0;
  double mixup = 0;
  double label_dropout = 0.1;
};

struct DiffusionSettings {
  Prediction prediction = Prediction::epsilon;
  std::string ladder;
  std::string draw = "uniform";
  std::string weight = "none";
};

struct SearchSettings {
  int trials = 50;
  int initial = 10;
  int batch = 8;
  int rungs = 0;
  int reduction = 3;
  double device_hours = 0;
  int patience = 0;
  std::vector<std::string> starts;
  std::string warm_start;
  Family family = Family::automatic;
  bool vary_draw = true;
  bool vary_weight = true;
  int control_points = 5;
  double theta_min = 1e-5;
  double theta_max = 0.05;
  bool reach_noise = true;
  Score objective = Score::combined;
  double kappa_weight = 0;
  int samples = 4096;
  Sampler sampler = Sampler::ancestral;
  int sample_steps = 30;
  std::vector<std::string> baselines = {"linear", "cosine"};
  int finalists = 3;
  int repeats = 3;
  int lanes = 0;
  bool asynchronous = false;
  std::vector<std::string> command;
  bool prune_command = false;
  double timeout_seconds = 86400;

  /// What a trial's score is, as in "frechet × kappa^0.5".
  std::string score_name() const;
  bool is_in_log_snr() const;
  int rungs_in_use() const { return command.empty() || prune_command ? rungs : 0; }
};

/// DiT-S/2.
struct DitSettings {
  int width = 384;
  int depth = 12;
  int heads = 6;
  int patch = 2;
};

struct NetworkSettings {
  int channels = 128;
  std::vector<int> multipliers = {1, 2, 2, 2};
  int blocks = 2;
  std::vector<int> attention_levels = {1, 2};
  int head_channels = 64;
  int groups = 32;
  int patch = 1;
  double dropout = 0.1;
  Architecture architecture = Architecture::unet;
  bool learned_variance = false;
  DitSettings dit;
};

struct TrainingSettings {
  int steps = 300'000;
  int batch = 128;
  int micro_batch = 128;
  double learning_rate = 2e-4;
  int warmup_steps = 0;
  double adam_beta1 = 0.9;
  double adam_beta2 = 0.999;
  double clip = 1;
  double ema_decay = 0.9999;
  bool ema_warmup = true;
};

struct ModelSettings {
  NetworkSettings network;
  TrainingSettings training;
};

struct SampleSettings {
  Sampler sampler = Sampler::ancestral;
  Variance variance = Variance::small;
  int steps = 1000;
  int count = 50'000;
  int preview = 64;
  double guidance = 1;
};

struct EvaluateSettings {
  std::vector<std::string> scores = {"fid",    "sfid",   "kid",     "precision",
                                     "recall", "dinov2", "frechet", "sparsity"};
  std::vector<std::string> images;
  int dinov2_grid = 16;

  std::vector<Score> wanted() const;
  /// What the name of a dinov2 score gains from an unusual grid.
  std::string grid_mark() const;
  bool operator==(const EvaluateSettings&) const = default;
};

struct HessianSettings {
  std::vector<int> steps;
  int eigenvalues = 20;
  int batches = 10;
  int batch = 128;
  int micro_batch = 64;
  double tolerance = 0.01;
  int max_products = 2000;
  int probes = 4;
  int probe_steps = 32;
};

struct TransferSettings {
  int candidates = 8;
  int steps = 0;
};

struct CheckpointSettings {
  double every_seconds = 600;
  int every_steps = 0;
};

struct ClusterSettings {
  double stop_seconds = 0;
  double silence_seconds = 120;
  double stall_seconds = 900;
};

struct Settings {
  uint32_t seed = 42;
  std::string cache = "~/.cache/shape";
  DeviceSettings device;
  DataSettings data;
  AugmentSettings augment;
  int timesteps = 1000;
  DiffusionSettings diffusion;
  SearchSettings search;
  ModelSettings proxy = {.network = {.channels = 64,
                                     .multipliers = {1, 2},
                                     .attention_levels = {},
                                     .patch = 2,
                                     .dropout = 0},
                         .training = {.steps = 30'000}};
  int proxy_shrink = 1;
  std::string proxy_path;
  int proxy_resolution = 0;
  ModelSettings target;
  std::vector<std::string> target_schedules = {"best", "linear", "cosine"};
  CountOrList target_seeds;
  int validate_every = 5000;
  SampleSettings sample;
  EvaluateSettings evaluate;
  HessianSettings hessian;
  TransferSettings transfer;
  CheckpointSettings checkpoint;
  ClusterSettings cluster;

  /// The data that proxies train on, before proxy.shrink.
  DataSettings proxy_data() const;
  /// A run's own draw or weight is kept, and search.command can be given neither.
  bool searches_draw() const;
  bool searches_weight() const;
  std::vector<uint32_t> seeds_of_targets() const;
  int transfer_steps() const { return transfer.steps > 0 ? transfer.steps : target.training.steps; }
};

/// Every key, pointing into `settings`.
Schema declare(Settings& settings);

/// Marks, among a Setting's `shapes`, a key that a SPEC's additions may set.
inline constexpr unsigned kOfMethod = 1U << 16;

/// Throws InputError for values that do not go together.
void check(const Settings& settings);

/// What the command line adds to the settings, in rising priority.
struct Overrides {
  std::vector<std::filesystem::path> files;
  std::vector<std::string> assignments;
};

/// `settings` with the overrides applied, paths made absolute and the whole checked.
Settings resolve(Settings settings, const Overrides& overrides);

std::string to_toml(Settings settings);
/// The same, with each key's meaning as a comment.
std::string to_commented_toml(Settings settings);
/// For what a run has stored.
Settings from_toml(std::string_view text, std::string_view source);

/// The kinds of stored result, each of which depends on some of the settings.
enum Results : unsigned { kCommandSearch = 1, kProxySearch = 2, kTarget = 4, kTransfer = 8 };

/// Whether the two agree in all that `results` depend on.
bool are_compatible(Settings stored, Settings now, Results results);

/// Refuses settings under which the `results` at `place`, made with `stored`, would be wrong.
void require_compatible(Settings stored, Settings now, Results results,
                        const std::filesystem::path& place);

/// A Markdown table of every key, with its default, allowed values and meaning.
std::string settings_reference();

}  // namespace shape
