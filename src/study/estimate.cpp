#include "study/estimate.hpp"

#include <ATen/Parallel.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/zeros.h>

#include "base/betas.hpp"
#include "base/log.hpp"
#include "base/spec.hpp"
#include "cluster/host.hpp"
#include "device/gpu.hpp"
#include "measure/hessian.hpp"
#include "search/budget.hpp"
#include "spectrum/lanczos.hpp"
#include "study/drawing.hpp"
#include "study/training.hpp"

namespace shape::study {
namespace {

// Lanczos took 104 for the top 20 of a small U-Net.
constexpr int kProductsAnEigenvalue = 5;

double divide_up(double count, double by) { return std::ceil(count / by); }

struct Load {
  double seconds;
  double held_bytes;  ///< before the work
  double work_bytes;

  double bytes(int at_once = 1) const { return held_bytes + at_once * work_bytes; }
};

/// Sets work up for a batch of some size, and returns what does it once and waits for it.
using Prepare = std::function<device::Work(int examples)>;

Load try_out(const device::Device& device, int examples, const Prepare& prepare) {
  const bool on_gpu = !device.where.is_cpu();
  const auto take_peak = on_gpu ? device::gpu::take_peak_bytes : cluster::take_peak_host_memory;
  take_peak();
  const double held = take_peak();
  try {
    const device::Work work = prepare(examples);
    // A sampler's graph sees the calls after the first, and captures after its own warm-up.
    for (int i = 0; i <= (on_gpu ? device::Graph::kWarmUpRuns + 1 : 0); ++i) work();
    if (!on_gpu) take_peak();  // setting up has a peak of its own, which hides a small batch's
    const Stopwatch watch;
    work();
    return {watch.seconds(), held, take_peak() - held};
  } catch (const c10::OutOfMemoryError&) {
    return {NAN, held, INFINITY};
  }
}

/// A GPU tries the real batch. A CPU would be slow at that, and killed if it did not fit.
Load load_of(const device::Device& device, int examples, const Prepare& prepare) {
  constexpr int kFew = 2;
  constexpr int kMore = 6;
  if (!device.where.is_cpu() || examples <= 2 * kMore) return try_out(device, examples, prepare);
  prepare(kFew)();  // what libraries set up once would hide the growth with the batch
  const Load few = try_out(device, kFew, prepare);
  const Load more = try_out(device, kMore, prepare);
  const auto extended = [&](double Load::* figure) {
    return more.*figure +
           std::max(more.*figure - few.*figure, 0.0) * (examples - kMore) / (kMore - kFew);
  };
  return {extended(&Load::seconds), few.held_bytes, extended(&Load::work_bytes)};
}

/// The proxy or the target, untrained.
class Specimen {
 public:
  Specimen(Session& session, Size size, const std::string& spec)
      : device_(session.placement().device),
        blueprint_(session, size, spec),
        training_(blueprint_.sizes.training),
        images_(blueprint_.dataset.validation),
        weights_(at::zeros({blueprint_.layout().size()})) {
    log::info("{}{}: {} parameters, {} steps of {} images",
              size == Size::proxy ? "proxy" : "target",
              changes_settings(spec) ? " " + short_name(spec) : "",
              blueprint_.layout().parameter_count(), training_.steps, training_.batch);
    blueprint_.check_fast_path(session);
  }

  const Settings& settings() const { return blueprint_.settings; }
  int passes_a_sample(const SampleSettings& sample) const {
    return Drawing(blueprint_, blueprint_.model(weights_), sample, 0).passes();
  }
  double buffer_bytes() const { return weights_.nbytes(); }
  double image_bytes() const { return images_.pixels[0].nbytes(); }

  Load training_step(int examples) const {
    return in_micro_batches(examples, training_.micro_batch, [&](int batch) {
      train::Recipe recipe = blueprint_.recipe(0);
      recipe.settings = {.batch = batch, .micro_batch = batch};
      auto trainer = std::make_shared<train::Trainer>(device_, recipe);
      return [trainer] {
        trainer->enqueue_step();
        std::ignore = trainer->poll();
      };
    });
  }

  /// Its seconds are for one image.
  Load sampling_step() const {
    const int images = blueprint_.inference_batch();
    Load load = load_of(device_, images, [&](int batch) {
      return
          [denoise = blueprint_.model(weights_).replaying_denoisers()(images_.labels_of(0, batch)),
           x = at::zeros(images_.shape(batch), device_.options())] { denoise(x, 1).clean.cpu(); };
    });
    load.seconds /= images;
    return load;
  }

  Load hessian_product(const HessianSettings& settings) const {
    return in_micro_batches(settings.batch, settings.micro_batch, [&](int batch) {
      auto hessian = std::make_shared<measure::Hessian>(
          device_, *blueprint_.backbone, weights_,
          measure::frozen_batch(device_, blueprint_.method, images_, batch, 0), batch);
      return [hessian, matrix = hessian->as_operator()] {
        spectrum::length(matrix.times(at::ones({matrix.size}, matrix.device.options())));
      };
    });
  }

 private:
  Load in_micro_batches(int examples, int micro_batch, const Prepare& prepare) const {
    Load load = load_of(device_, std::min(examples, micro_batch), prepare);
    load.seconds *= std::max(double(examples) / micro_batch, 1.0);
    return load;
  }

  const device::Device& device_;
  Blueprint blueprint_;
  TrainingSettings training_;
  data::Images images_;
  at::Tensor weights_;
};

/// A feature network's work on one image, in a batch that suits the device.
struct Extraction {
  Load load;
  double row_bytes;
};

Extraction try_network(const Session& session, const Network& network, const data::Images& images) {
  const device::Device& device = session.placement().device;
  const int count = std::min(device.where.is_cpu() ? 2 : 128, images.count());
  double row_bytes = 0;
  Load load = try_out(device, count, [&](int batch) {
    return [&, batch] {
      row_bytes = 0;
      for (const at::Tensor& table : (*network.extractor)(images.pixels.slice(0, 0, batch)))
        row_bytes += table[0].nbytes();
    };
  });
  load.seconds /= count;
  return {load, row_bytes};
}

Estimate estimate_search(Session& session) {
  if (session.searches_by_command()) return {"search"};
  const Settings& settings = session.settings();
  const SearchSettings& s = settings.search;
  at::set_num_threads(1);
  const Specimen proxy(session, Size::proxy, "cosine");
  const Load step = proxy.training_step(settings.proxy.training.batch);
  const double images =
      double(s.samples) * proxy.passes_a_sample({.sampler = s.sampler, .steps = s.sample_steps}) +
      2 * session.dataset(Size::proxy).validation.count();
  const double training = settings.proxy.training.steps * step.seconds;
  double scoring = images * proxy.sampling_step().seconds;
  if (needs_weights(s.objective)) {
    const Network& network = session.networks().at(network_of(s.objective));
    scoring += s.samples *
               try_network(session, network, session.dataset(Size::proxy).training).load.seconds;
  }
  double hessian_bytes = 0;
  if (s.kappa_weight > 0) {
    const HessianSettings one{.batch = settings.proxy.training.batch,
                              .micro_batch = settings.proxy.training.micro_batch};
    const Load product = proxy.hessian_product(one);
    scoring += kProductsAnEigenvalue * one.eigenvalues * product.seconds;
    hessian_bytes =
        product.work_bytes + proxy.buffer_bytes() * spectrum::basis_size(one.eigenvalues);
  }

  // Lanes on a GPU share it, and are taken to gain nothing.
  const int lanes = proxy_lanes(session);
  const int at_once =
      session.world().size() * (session.placement().device.where.is_cpu() ? lanes : 1);
  const search::Effort effort = search::effort_of(s, training, scoring, at_once);
  const int checkpoints = lanes * session.world().size() + (s.rungs > 0 ? effort.trials : 0);
  return {"search",
          effort.seconds,
          step.bytes(lanes) + hessian_bytes * at_once / session.world().size(),
          0,
          4 * proxy.buffer_bytes() * checkpoints,
          "search.lanes or proxy.micro_batch"};
}

/// For one model, with the real images counted as `share` of its work.
Estimate estimate_scoring(Session& session, double share) {
  const data::Dataset& dataset = session.dataset();
  const double real = dataset.all().count() + dataset.validation.count();
  const double samples = session.settings().sample.count;
  Estimate estimate{"evaluate", 0, 0};
  const std::vector<Score> wanted = session.settings().evaluate.wanted();
  for (const auto& [name, network] : session.networks()) {
    if (std::ranges::count(wanted, name, network_of) == 0) continue;  // the search's alone
    const auto [load, row_bytes] = try_network(session, network, dataset.training);
    estimate.seconds += load.seconds * (samples + share * real) / session.world().size();
    estimate.device_bytes = std::max(estimate.device_bytes, load.bytes());
    estimate.leader_bytes += row_bytes * (samples + real);
  }
  estimate.memory_keys = "evaluate.scores or sample.count";
  return estimate;
}

/// Training, sampling, scoring and the Hessian, for one model.
std::vector<Estimate> estimate_model(Session& session, const std::string& spec,
                                     const Estimate& scoring) {
  at::set_num_threads(session.threads());
  const Specimen target(session, Size::target, spec);
  const Settings& settings = target.settings();
  const HessianSettings& h = settings.hessian;
  const int ranks = session.world().size();
  const double buffer = target.buffer_bytes();

  const Load step = target.training_step(divide_up(settings.target.training.batch, ranks));
  const Load drawing = target.sampling_step();
  const Load product = target.hessian_product(h);
  const double drawn = double(settings.sample.count) * target.passes_a_sample(settings.sample);
  const double products = kProductsAnEigenvalue * h.eigenvalues + h.probes * h.probe_steps / 2.0;
  const double spectra = std::max<double>(h.steps.size(), 1) * divide_up(2 * h.batches, ranks);
  // The model has two buffers; each kept checkpoint, and one being written, has four. For a moment
  // the samples are there twice.
  return {{"target", settings.target.training.steps * step.seconds, step.bytes(), 8 * buffer,
           (2 + 4 * (4 + h.steps.size())) * buffer, "target.micro_batch"},
          {"sample", drawn * drawing.seconds / ranks, drawing.bytes(), 0,
           2 * settings.sample.count * target.image_bytes(), "target.micro_batch"},
          scoring,
          {"hessian", spectra * products * product.seconds,
           product.bytes() + buffer * spectrum::basis_size(h.eigenvalues), 0, 0,
           "hessian.micro_batch or hessian.eigenvalues"}};
}

}  // namespace

void add(std::vector<Estimate>& stages, const Estimate& need, double times) {
  auto total = std::ranges::find(stages, need.stage, &Estimate::stage);
  if (total == stages.end()) {
    total =
        stages.insert(total, {.stage = need.stage, .seconds = 0, .memory_keys = need.memory_keys});
  }
  total->seconds += times * need.seconds;
  total->disk_bytes += times * need.disk_bytes;
  total->device_bytes = std::fmax(total->device_bytes, need.device_bytes);
  total->leader_bytes = std::max(total->leader_bytes, need.leader_bytes);
}

std::vector<Estimate> estimate_stages(Session& session) {
  const Settings& settings = session.settings();
  const double seeds = settings.seeds_of_targets().size();
  const double candidates = settings.transfer.candidates;
  std::vector<Estimate> stages;
  stages.push_back(estimate_search(session));
  at::set_num_threads(session.threads());
  const Estimate scoring =
      estimate_scoring(session, 1 / (seeds * settings.target_schedules.size() + candidates));

  // Models that differ in their schedules alone cost the same.
  std::map<std::string, std::vector<Estimate>> by_settings;
  const auto one_model = [&](const std::string& spec) -> const std::vector<Estimate>& {
    std::vector<Estimate>& known = by_settings[to_toml(with_method(settings, spec))];
    if (known.empty()) known = estimate_model(session, spec, scoring);
    return known;
  };
  for (const std::string& spec : settings.target_schedules) {
    for (const Estimate& need :
         one_model(names_best(spec) || is_short_name(spec) ? with_stand_in(spec) : spec))
      add(stages, need, seeds);
  }

  Estimate transfer{"transfer", 0};
  for (const Estimate& stage : candidates > 0 ? one_model("cosine") : std::vector<Estimate>()) {
    const double length = stage.stage == "target"
                              ? double(settings.transfer_steps()) / settings.target.training.steps
                              : 1;
    transfer.seconds += candidates * length * stage.seconds;
    transfer.disk_bytes += candidates * stage.disk_bytes;
  }
  stages.push_back(transfer);
  return stages;
}

}  // namespace shape::study
