#include "base/log.hpp"
#include "experiment/tasks.hpp"
#include "report/table.hpp"
#include "sample/sampler.hpp"
#include "studies.hpp"

namespace shape::jobs {
namespace {

using experiment::Task;
using study::Estimate;

/// Only what bears on the speed of any work, with nothing to try out yet.
Settings bare(const Settings& real) {
  Settings settings{.cache = real.cache, .device = real.device, .data = real.data};
  settings.target_schedules = {};
  settings.transfer.candidates = 0;
  return settings;
}

/// A model like the task's, which takes one step to train and one to draw an image.
Settings unit_model(const Settings& real, bool with_hessian) {
  Settings settings = bare(real);
  settings.search.command = {"true"};  // so that no proxy is tried
  settings.target_schedules = {"linear"};
  settings.target.network = real.target.network;
  settings.target.training = {.steps = 1,
                              .batch = real.target.training.batch,
                              .micro_batch = real.target.training.micro_batch};
  settings.sample = {.steps = 1, .count = real.sample.count};
  settings.evaluate.scores = real.evaluate.scores;
  settings.evaluate.dinov2_grid = real.evaluate.dinov2_grid;
  settings.hessian = with_hessian ? real.hessian : HessianSettings{.batch = 1};
  std::ranges::fill(settings.hessian.steps, 1);
  return settings;
}

/// Tries each kind of work once, however many tasks have it.
class Tariff {
 public:
  Tariff(cluster::World& world, std::filesystem::path unused_run, int models)
      : world_(world), unused_run_(std::move(unused_run)), models_(std::clamp(models, 1, 100)) {}

  std::vector<Estimate> price(const Task& task, plan::Stages stages) {
    if (task.part.stages.search) return {price_search(task)};
    const Settings& real = task.settings;
    Settings specimen = unit_model(real, stages.hessian);
    specimen.target_seeds.count = models_;  // which share the real images' features

    const experiment::Work& work = task.work;
    const std::map<std::string, double> amounts = {{"target", work.steps},
                                                   {"sample", work.samples ? calls(real) : 0},
                                                   {"evaluate", work.scores},
                                                   {"hessian", work.hessian}};
    std::vector<Estimate> needs;
    for (Estimate need :
         tried(specimen, {.target = true, .sample = true, .evaluate = stages.evaluate})) {
      if (!amounts.contains(need.stage) || amounts.at(need.stage) == 0) continue;
      need.seconds *= amounts.at(need.stage) / models_;
      need.disk_bytes /= models_;
      needs.push_back(need);
    }
    return needs;
  }

 private:
  /// Of the network, for one image.
  static double calls(const Settings& settings) {
    const process::Method method = process::make_method("cosine", settings);
    return sample::Plan::of(method, settings.sample, 0).passes(settings.sample.guidance);
  }

  /// The first search with such proxies is tried, and the others go by their proxies' steps.
  Estimate price_search(const Task& task) {
    const Settings& real = task.settings;
    if (!real.search.command.empty()) return {"search"};
    Settings kind = bare(real);
    kind.proxy.network = real.proxy.network;
    kind.proxy.training.batch = real.proxy.training.batch;
    kind.proxy.training.micro_batch = real.proxy.training.micro_batch;
    kind.data = real.proxy_data();
    kind.proxy_shrink = real.proxy_shrink;
    kind.search.objective = real.search.objective;
    kind.search.samples = real.search.samples;
    kind.search.sampler = real.search.sampler;
    kind.search.sample_steps = real.search.sample_steps;
    kind.search.kappa_weight = real.search.kappa_weight;
    kind.search.rungs = real.search.rungs;
    kind.search.reduction = real.search.reduction;
    kind.search.device_hours = real.search.device_hours;
    const auto [known, is_new] = searches_.try_emplace(to_toml(kind), kind);
    Settings& specimen = known->second;
    if (is_new) {
      specimen.search = real.search;
      std::ranges::fill(specimen.search.baselines, "linear");
      specimen.proxy.training.steps = real.proxy.training.steps;
    }
    Estimate need = tried(specimen, {.search = true}).front();
    need.seconds *= double(task.work.proxies) * real.proxy.training.steps /
                    experiment::count_proxies(specimen.search) / specimen.proxy.training.steps;
    return need;
  }

  const std::vector<Estimate>& tried(const Settings& specimen, plan::Stages stages) {
    std::vector<Estimate>& estimates = tried_[to_toml(specimen)];
    if (estimates.empty()) {
      const Quiet quiet(world_);
      study::Session session(world_, request_for({"", specimen, stages, store::Run(unused_run_)}));
      estimates = study::estimate_stages(session);
    }
    return estimates;
  }

  /// What is said of a specimen would not be true of the study.
  struct Quiet {
    explicit Quiet(const cluster::World& world) : leads(world.leads()) {
      log::set_threshold(log::Level::error);
    }
    ~Quiet() {
      if (leads) log::set_threshold(log::Level::info);
    }
    bool leads;
  };

  cluster::World& world_;
  std::filesystem::path unused_run_;
  int models_;
  std::map<std::string, Settings> searches_;
  std::map<std::string, std::vector<Estimate>> tried_;
};

struct Share {
  int proxies = 0;
  int64_t steps = 0;
  int sampled = 0;
  double seconds = 0;

  void add(const experiment::Work& work, double time) {
    proxies += work.proxies;
    steps += work.steps;
    sampled += work.samples ? 1 : 0;
    seconds += time;
  }
  std::vector<std::string> row(const std::string& label) const {
    return {label, std::to_string(proxies), std::to_string(steps), std::to_string(sampled),
            std::isnan(seconds) ? "-" : format_duration(seconds)};
  }
};

}  // namespace

std::vector<Estimate> price(cluster::World& world, const experiment::Study& whole) {
  const std::vector<Task> tasks = experiment::tasks_of(whole);
  const int scored =
      std::ranges::count_if(tasks, [](const Task& task) { return task.work.scores; });
  Tariff tariff(world, whole.folder / "specimen", scored);
  std::vector<Estimate> stages;
  std::vector<Share> shares(whole.variants.size());
  Share all;
  log::info("trying each kind of work for a moment");
  for (const Task& task : tasks) {
    double seconds = 0;
    for (const Estimate& need : tariff.price(task, whole.variants[task.variant].stages)) {
      add(stages, need);
      seconds += need.seconds;
    }
    shares[task.variant].add(task.work, seconds);
    all.add(task.work, seconds);
  }

  report::Table table = {{"variant", "proxies", "target steps", "models sampled", "time"}};
  for (size_t i = 0; i < shares.size(); ++i)
    table.push_back(shares[i].row(whole.variants[i].label));
  if (shares.size() > 1) table.push_back(all.row("in all"));
  log::info("the work that each variant adds to those before it:\n{}", report::aligned(table));
  return stages;
}

}  // namespace shape::jobs
