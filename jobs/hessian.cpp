#include "measure/hessian.hpp"

#include "base/log.hpp"
#include "base/stop.hpp"
#include "stages.hpp"
#include "study/blueprint.hpp"
#include "study/share.hpp"

namespace shape {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Bulk, trace, trace_error, negative_share, negative_share_error,
                                   negative_share_low, negative_share_high)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Spectrum, batch, loss, eigenvalues, residuals, products,
                                   converged, bulk)
}  // namespace shape

namespace shape::jobs {
namespace {

using study::Json;

struct Task {
  int batch;
  bool common;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Task, batch, common)

/// A spectrum that did not converge is tried again, if Lanczos may now go on for longer.
std::vector<Task> missing_tasks(store::Curvature& curvature, const HessianSettings& settings) {
  std::vector<Task> tasks;
  for (const bool common : {false, true}) {
    std::vector<Spectrum>& spectra = common ? curvature.common : curvature.own;
    std::erase_if(spectra, [&](const Spectrum& spectrum) {
      return !spectrum.converged && spectrum.products < settings.max_products;
    });
    for (int batch = 0; batch < settings.batches; ++batch) {
      if (std::ranges::count(spectra, batch, &Spectrum::batch) == 0)
        tasks.push_back({batch, common});
    }
  }
  return tasks;
}

void announce(const Subject& subject, const store::Curvature& curvature) {
  log::info("{}: κ_sap at step {} is {:.3g}, over {} batch(es)", subject.name,
            curvature.header.step, store::mean_kappa(curvature.own), curvature.own.size());
  if (curvature.unconverged() == 0) return;
  log::warn(
      "{} of its spectra did not converge; raise hessian.max_products and run the stage again",
      curvature.unconverged());
}

void analyse_step(study::Session& session, const Subject& subject, int step) {
  const HessianSettings& settings = session.settings().hessian;
  const auto file = subject.folder().hessian_file(step, settings);
  store::Curvature curvature;
  const std::vector<Task> tasks = study::from_leader(session.world(), [&] {
    if (exists(file)) curvature = store::read_curvature(file);
    curvature.header = study::header_of(session, subject, step);
    return missing_tasks(curvature, settings);
  });

  if (!tasks.empty()) {
    const device::Device& device = session.placement().device;
    const data::Images& images = session.dataset().validation;
    const study::Blueprint blueprint(session, study::Size::target, subject.schedule);
    const at::Tensor weights = study::load_weights(
        session, blueprint.layout(), subject.folder().checkpoint_file(step), "weights");
    const process::Method& own = blueprint.method;

    const auto work = [&](const Task& task) -> Json {
      const process::Method method = task.common ? measure::with_common_loss(own) : own;
      const measure::Hessian hessian(
          device, *blueprint.backbone, weights,
          measure::frozen_batch(device, method, images, settings.batch, task.batch),
          settings.micro_batch);
      HessianSettings wanted = settings;
      if (task.common) wanted.probes = 0;
      return measure::analyse(hessian, wanted, task.batch);
    };
    const auto keep = [&](size_t task, const Spectrum& result) {
      std::vector<Spectrum>& spectra = tasks[task].common ? curvature.common : curvature.own;
      spectra.insert(std::ranges::lower_bound(spectra, result.batch, {}, &Spectrum::batch), result);
      session.before_write();
      store::write_curvature(file, curvature);
      note_saved();
      return 1;
    };
    study::share_out(session, study::Threads::shared,
                     {.label = fmt::format("the Hessian of {} at step {}", subject.name, step),
                      .unit = "spectra",
                      .done = 2 * settings.batches - std::ssize(tasks),
                      .total = 2 * settings.batches,
                      .count = tasks.size(),
                      .describe = [&](size_t task) { return Json(tasks[task]); },
                      .work = work,
                      .collect = keep});
  }
  announce(subject, curvature);
}

}  // namespace

void hessian(study::Session& session, std::span<const Subject> subjects) {
  cluster::World& world = session.world();
  for (const Subject& subject : subjects) {
    const std::vector<int> steps =
        study::from_leader(world, [&] { return subject.hessian_steps(); });
    for (const int step : steps) {
      analyse_step(session, subject, step);
      if (step != steps.front() || subject.is_borrowed) continue;
      world.on_leader([&] {
        subject.folder().present_hessian(
            subject.folder().hessian_file(step, session.settings().hessian));
      });
    }
  }
}

}  // namespace shape::jobs
