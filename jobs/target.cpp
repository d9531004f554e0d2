#include <ATen/Parallel.h>

#include "base/log.hpp"
#include "measure/scores.hpp"
#include "stages.hpp"
#include "study/drawing.hpp"
#include "study/target_keeper.hpp"

namespace shape::jobs {
namespace {

/// Each rank draws its share of the picture's images.
images::ImageSet draw_preview(const study::Session& session, const study::Drawing& drawing,
                              const train::Team& team) {
  const int count = session.settings().sample.preview;
  const int first = team.share_start(team.rank, count);
  images::ImageSet images;
  session.world().together(
      [&] { images = drawing(first, team.share_start(team.rank + 1, count) - first); });
  const auto shares = session.world().gather({images.pixels.begin(), images.pixels.end()});
  images.count = count;
  images.pixels.clear();
  images.labels.clear();
  for (const std::string& share : shares)
    images.pixels.insert(images.pixels.end(), share.begin(), share.end());
  return images;
}

void warn_if_short_of_noise(const study::Session& session, std::string_view name,
                            const process::Ladder& ladder) {
  if (ladder.terminal_log_snr() <= session.noise_log_snr() + 0.01) return;
  log::warn(
      "{} ends at log-SNR {:.1f}, but these images turn to noise only at {:.1f}; its samples will "
      "lack variety in brightness",
      name, ladder.terminal_log_snr(), session.noise_log_snr());
}

}  // namespace

std::optional<std::string> train_model(study::Session& session, const Subject& subject) {
  cluster::World& world = session.world();
  const study::Blueprint blueprint(session, study::Size::target, subject.schedule);
  const data::Images& validation = blueprint.dataset.validation;
  study::TargetKeeper keeper(session, subject, blueprint);
  if (keeper.finished()) {
    log::info("{}: already trained for {} steps", subject.name, subject.steps);
    return std::nullopt;
  }
  log::info("{}: training {} parameters", subject.name, blueprint.layout().parameter_count());
  warn_if_short_of_noise(session, subject.name, blueprint.method.ladder);
  at::set_num_threads(session.threads());
  blueprint.check_fast_path(session);

  device::Device device = session.placement().device;
  if (session.placement().gpus_shared) device.capture = {};  // no graph can hold a call to MPI
  const train::Team team{world.rank(), world.size(), session.reducer()};
  train::Trainer trainer(device, blueprint.recipe(subject.seed), team);
  const int batch = blueprint.inference_batch();
  const auto validate = [&] {
    return measure::denoising_error(device, blueprint.model(trainer.ema()).denoisers(), validation,
                                    batch);
  };

  keeper.resume(trainer);
  while (trainer.step() < subject.steps) {
    const int pause = keeper.next_pause(trainer.step());
    while (trainer.step() < pause) trainer.enqueue_step();
    if (keeper.record(trainer, validate)) continue;
    return fmt::format("{} diverged by step {}: {} steps in a row had no finite gradient",
                       subject.name, trainer.step(), kernels::kFailuresToDiverge);
  }

  const sample::Model model = blueprint.model(trainer.ema());
  double loss = 0;
  world.on_leader([&] { loss = measure::own_loss(model, validation, batch); });
  if (world.any(!std::isfinite(loss))) {
    return fmt::format("{} diverged: its validation loss is not finite", subject.name);
  }
  keeper.finish(
      trainer, loss, validate,
      draw_preview(session, {blueprint, model, blueprint.settings.sample, subject.seed}, team));
  return std::nullopt;
}

void target(study::Session& session) {
  for (const Subject& subject : study::wanted_targets(session)) {
    const auto failure = train_model(session, subject);
    if (!failure) continue;
    session.world().together([&] {
      throw Error(
          "{}. Its last good checkpoint stays in {}; to try a lower target.learning_rate, move "
          "that folder away",
          *failure, subject.path.string());
    });
  }
}

}  // namespace shape::jobs
