#include <algorithm>
#include <atomic>
#include <list>

#include <ATen/Parallel.h>
#include <c10/core/DeviceGuard.h>

#include "base/log.hpp"
#include "base/progress.hpp"
#include "base/pulse.hpp"
#include "base/stop.hpp"
#include "measure/hessian.hpp"
#include "measure/scores.hpp"
#include "search/rungs.hpp"
#include "study/checkpoints.hpp"
#include "study/drawing.hpp"
#include "study/extraction.hpp"
#include "study/scorer.hpp"
#include "study/training.hpp"

namespace shape::study {
namespace {

using search::Outcome;
using search::Task;

class ProxyScorer final : public Scorer {
 public:
  explicit ProxyScorer(Session& session)
      : session_(session),
        settings_(session.settings()),
        device_(session.placement().device),
        dataset_(session.dataset(Size::proxy)),
        plain_(session, Size::proxy, "cosine"),
        distance_(device_, dataset_.validation, plain_.inference_batch()),
        lanes_(proxy_lanes(session)) {
    if (needs_weights(settings_.search.objective)) {
      network_ = &session.networks().at(network_of(settings_.search.objective));
      real_ = on_every_rank(
          session, reference_features(session, *network_, Reference::validation(dataset_)));
    }
    at::set_num_threads(1);
    log::info("the proxy has {} parameters", plain_.layout().parameter_count());
    plain_.check_fast_path(session);
    for (const std::string& spec : settings_.search.baselines) {
      Blueprint(session, Size::proxy, spec).check_fast_path(session);
    }
  }

  int lanes() const override { return lanes_; }
  double fraction_done() const override { return fraction_done_; }

  Json score(std::span<const Task> wave) override {
    if (!device_.where.is_cpu()) return run_lanes(wave);
    // On a CPU each proxy has one thread, so that its rounding is the same on any machine size.
    return side_by_side(wave, [this](const Task& task) {
      at::init_num_threads();
      return run_lanes({&task, 1}).front();
    });
  }

 private:
  struct Lane {
    Lane(const ProxyScorer& scorer, const Task& task)
        : blueprint(scorer.session_, scorer.dataset_, Size::proxy, task.schedule),
          seed(task.seed),
          from(search::steps_before(scorer.settings_, task)),
          steps(search::steps_with(scorer.settings_, task.rungs_left)),
          may_go_on(task.rungs_left > 0),
          trainer(scorer.device_, blueprint.recipe(seed)),
          checkpoint(scorer.session_, task, blueprint.layout()),
          earlier_seconds(checkpoint.resume(trainer)) {}

    Blueprint blueprint;
    uint32_t seed;
    int from;
    int steps;
    bool may_go_on;
    train::Trainer trainer;
    ProxyCheckpoint checkpoint;
    double earlier_seconds;
    bool healthy = true;
  };

  Json run_lanes(std::span<const Task> wave) {
    const Watched watched("working on the proxy of " + wave.front().name(settings_.seed));
    const c10::DeviceGuard on_device(device_.where);
    const Stopwatch watch;
    std::list<Lane> lanes;
    for (const Task& task : wave) lanes.emplace_back(*this, task);
    const auto seconds_of = [&](const Lane& lane) {
      return lane.earlier_seconds + watch.seconds() / lanes.size();
    };
    const auto save = [&](Lane& lane) {
      if (lane.healthy) lane.checkpoint.save(lane.trainer, seconds_of(lane));
    };

    Cadence cadence(device_);
    Stopwatch since_checkpoint;
    while (!stop_requested() && advance(lanes, cadence.steps())) {
      cadence.adjust(cadence.is_slow());
      if (since_checkpoint.seconds() < settings_.checkpoint.every_seconds) continue;
      std::ranges::for_each(lanes, save);
      since_checkpoint.restart();
    }

    Json outcomes = Json::array();
    for (Lane& lane : lanes) {
      outcomes.push_back(unless_stopped([&] { return Json(judge(lane)); }));
      if (outcomes.back().is_null() || lane.may_go_on) save(lane);
    }
    auto outcome = outcomes.begin();
    for (const Lane& lane : lanes) {
      if (!outcome->is_null()) (*outcome)["seconds"] = seconds_of(lane);
      ++outcome;
    }
    fraction_done_ = 0;
    return outcomes;
  }

  /// Enqueues the lanes' steps in turn, so that the GPU runs them side by side. False once no lane
  /// has steps left.
  bool advance(std::list<Lane>& lanes, int steps) {
    const auto has_steps_left = [&](const Lane& lane) {
      return lane.healthy && lane.trainer.step() < lane.steps;
    };
    for (int i = 0; i < steps; ++i) {
      for (Lane& lane : lanes) {
        if (has_steps_left(lane)) lane.trainer.enqueue_step();
      }
    }
    for (Lane& lane : lanes) lane.healthy = lane.healthy && lane.trainer.poll();
    pulse();
    const Lane& first = lanes.front();
    fraction_done_ =
        std::max(first.trainer.step() - first.from, 0) / double(first.steps - first.from);
    return std::ranges::any_of(lanes, has_steps_left);
  }

  /// Throws Stopped on a stop request, so an unfinished proxy never gets a score.
  Outcome judge(const Lane& lane) const {
    if (!lane.healthy) {
      return {.failure = fmt::format("training diverged by step {}", lane.trainer.step())};
    }
    throw_if_stopped();
    const sample::Model model = lane.blueprint.model(lane.trainer.ema());
    // One grid for all candidates ranks weak models badly; see docs/method.md.
    const Drawing drawing(
        lane.blueprint, model,
        {.sampler = settings_.search.sampler, .steps = settings_.search.sample_steps}, lane.seed);
    const int total = settings_.search.samples;
    measure::Features generated;
    const auto samples = [&](int first, int count) {
      at::Tensor images = drawing.floats(first, count);
      if (!network_) return images;
      const auto tables = (*network_->extractor)(data::whole(data::to_stored(images)).pixels);
      for (size_t i = 0; i < tables.size(); ++i) generated.fill(i, first, tables[i], total);
      return images;
    };
    const double kappa_weight = settings_.search.kappa_weight;
    const auto [frechet, sparsity] = distance_(samples, total);
    const Scores scores{.frechet = frechet,
                        .denoising = measure::denoising_error(device_, model.denoisers(),
                                                              dataset_.validation, drawing.batch()),
                        .paper = measure::own_loss(model, dataset_.validation, drawing.batch()),
                        .kappa = kappa_weight > 0 ? kappa(lane) : NAN,
                        .sparsity = sparsity};
    return {.score = objective(scores, generated) * std::pow(scores.kappa, kappa_weight),
            .scores = scores};
  }

  /// On one batch of the proxy's size, so that no hessian.* setting shapes a search.
  double kappa(const Lane& lane) const {
    const Blueprint& blueprint = lane.blueprint;
    const TrainingSettings& training = blueprint.sizes.training;
    const measure::Hessian hessian(
        device_, *blueprint.backbone, lane.trainer.state().weights,
        measure::frozen_batch(device_, blueprint.method, dataset_.validation, training.batch, 0),
        training.micro_batch);
    try {
      const Spectrum spectrum = measure::analyse(hessian, {.probes = 0}, 0);
      if (!spectrum.converged) log::warn("a proxy's κ_sap did not converge, and is rough");
      return spectrum.kappa();
    } catch (const Stopped&) {
      throw;
    } catch (const Error& error) {
      log::warn("a proxy has no κ_sap: {}", error.what());
      return NAN;  // which fails the trial, not the job
    }
  }

  double objective(const Scores& scores, const measure::Features& generated) const {
    const Score score = settings_.search.objective;
    if (score == Score::combined) return measure::combined(scores);
    if (score == Score::denoising) return scores.denoising;
    if (score == Score::paper) return scores.paper;
    // Samples that are not finite would reach a network as black pictures.
    if (score == Score::frechet || std::isnan(scores.frechet)) return scores.frechet;
    if (score == Score::sparsity) return scores.sparsity;
    return as_cost(score, measure::Comparison(real_, generated, device_.where)(score).value);
  }

  const Session& session_;
  const Settings& settings_;
  const device::Device& device_;
  const data::Dataset& dataset_;
  Blueprint plain_;  ///< what the candidates differ from in their schedules alone
  measure::FeatureDistance distance_;
  int lanes_;
  const Network* network_ = nullptr;  ///< for an objective that needs weights
  measure::Features real_;
  std::atomic<double> fraction_done_ = 0;
};

}  // namespace

std::unique_ptr<Scorer> make_proxy_scorer(Session& session) {
  at::set_num_threads(1);
  return std::make_unique<ProxyScorer>(session);
}

}  // namespace shape::study
