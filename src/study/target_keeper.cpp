#include "study/target_keeper.hpp"

#include <ATen/ops/empty.h>

#include "base/files.hpp"
#include "base/log.hpp"
#include "base/pulse.hpp"
#include "base/stop.hpp"
#include "images/png.hpp"
#include "study/checkpoints.hpp"
#include "study/share.hpp"

namespace shape::study {
namespace {

constexpr double kSecondsBetweenMetrics = 20;

int next_multiple(int step, int of) { return (step / of + 1) * of; }

NamedArrays named(const at::Tensor& units) {
  if (!units.defined()) return {};
  const auto row = [&](int index) {
    const at::Tensor values = units[index].cpu();
    const float* first = values.const_data_ptr<float>();
    return Array{values.sizes().vec(), {first, first + values.numel()}};
  };
  return {{"mean", row(0)}, {"deviation", row(1)}};
}

}  // namespace

TargetKeeper::TargetKeeper(const Session& session, Subject subject, const Blueprint& blueprint)
    : session_(session),
      layout_(blueprint.layout()),
      units_(blueprint.dataset.training.units),
      subject_(std::move(subject)),
      folder_(subject_.folder()),
      kept_steps_(subject_.kept_steps()),
      cadence_(session.placement().device) {
  session.world().on_leader([&] {
    store::Run::supersede(subject_);
    if (!subject_.is_borrowed) remove_unpublished(subject_.path);
    finished_ = subject_.is_trained();
  });
  finished_ = session.world().any(finished_);
}

void TargetKeeper::resume(train::Trainer& trainer) {
  cluster::World& world = session_.world();
  train::State state;
  std::vector<StepRecord> curve;
  world.on_leader([&] {
    auto stored = folder_.recover_checkpoint();
    if (!stored && exists(folder_.metrics_file())) {
      log::warn("{} has no checkpoint to resume from, and starts again", subject_.name);
    }
    folder_.retire_model();
    if (!stored) return;
    state = to_state(*stored, layout_);
    curve = std::move(stored->curve);
    validations_ = std::move(stored->validations);
    log::info("{}: resuming from step {}", subject_.name, state.counters.step);
  });

  world.broadcast(std::as_writable_bytes(std::span(&state.counters, 1)));
  if (state.counters.step > 0) {
    for (at::Tensor* flat :
         {&state.weights, &state.ema, &state.first_moment, &state.second_moment}) {
      if (!world.leads()) *flat = at::empty({layout_.size()}, at::kFloat);
      world.broadcast(std::span(static_cast<std::byte*>(flat->data_ptr()), flat->nbytes()));
    }
    state.level_errors = from_leader(world, [&] { return state.level_errors; });
    curve.resize(state.counters.step);
    trainer.restore(state, std::move(curve));
  }
  progress_.emplace(subject_.name, "steps", trainer.step(), subject_.steps);
  world.on_leader([&] { save(trainer, false); });
}

int TargetKeeper::next_pause(int step) const {
  int pause = std::min({step + cadence_.steps(),
                        next_multiple(step, session_.settings().validate_every), subject_.steps});
  if (const int every = session_.settings().checkpoint.every_steps; every > 0) {
    pause = std::min(pause, next_multiple(step, every));
  }
  for (const int kept : kept_steps_) {
    if (step < kept) pause = std::min(pause, kept);
  }
  return pause;
}

bool TargetKeeper::record(train::Trainer& trainer, const Validate& validate) {
  const bool healthy = [&] {
    const Watched watched("waiting for the GPU or NCCL to train " + subject_.name);
    return trainer.poll();
  }();
  const bool stopping = session_.world().any(stop_requested());
  cadence_.adjust(session_.world().any(cadence_.is_slow()));
  session_.world().on_leader([&] {
    const int step = trainer.step();
    progress_->update(step, fmt::format("loss {:.4f}", trainer.curve().back().loss));
    if (step % session_.settings().validate_every == 0 || step == subject_.steps) {
      validations_.push_back({step, validate()});
    }
    const CheckpointSettings& every = session_.settings().checkpoint;
    const bool due = stopping || step == subject_.steps ||
                     std::ranges::count(kept_steps_, step) > 0 ||
                     (every.every_steps > 0 && step % every.every_steps == 0) ||
                     since_checkpoint_.seconds() >= every.every_seconds;
    if (due || !healthy || since_metrics_.seconds() >= kSecondsBetweenMetrics) save(trainer, due);
    if (healthy && !stopping) return;

    finish_writing();
    if (healthy) {
      throw Stopped("{} has stopped at step {}; the same command resumes it", subject_.name, step);
    }
  });
  return healthy;
}

void TargetKeeper::save(const train::Trainer& trainer, bool with_checkpoint) {
  // Only a checkpoint is worth holding the training up for.
  using namespace std::chrono_literals;
  const bool busy = writing_.valid() && writing_.wait_for(0s) != std::future_status::ready;
  if (busy && !with_checkpoint) return;
  finish_writing();

  std::optional<train::State> state;
  if (with_checkpoint) state = trainer.state();
  // While steps fail, the weights may be ruined, and must not push the good ones out.
  if (state && state->counters.failures > 0) state.reset();
  if (state) since_checkpoint_.restart();
  since_metrics_.restart();

  const store::Metrics metrics{header_of(session_, subject_, trainer.step()), trainer.curve(),
                               validations_, progress_->seconds_left()};
  writing_ = std::async(std::launch::async, [this, state, metrics] {
    session_.before_write();
    store::write_metrics(folder_.metrics_file(), metrics);
    if (!state) return;
    store::Checkpoint checkpoint = to_checkpoint(metrics.header, layout_, *state, metrics.curve);
    checkpoint.validations = metrics.validations;
    store::write_checkpoint(folder_.checkpoint_file(metrics.header.step), checkpoint);
    note_saved();
    folder_.prune_checkpoints(kept_steps_);
  });
}

void TargetKeeper::finish_writing() {
  if (writing_.valid()) writing_.get();
}

void TargetKeeper::finish(const train::Trainer& trainer, double validation_loss,
                          const Validate& validate, const images::ImageSet& preview) {
  progress_.reset();
  session_.world().on_leader([&] {
    finish_writing();
    if (validations_.empty() || validations_.back().step != trainer.step()) {
      validations_.push_back({trainer.step(), validate()});
    }
    const store::TargetHeader header = header_of(session_, subject_, trainer.step());
    session_.before_write();
    store::write_metrics(folder_.metrics_file(),
                         {.header = header,
                          .curve = trainer.curve(),
                          .validations = validations_,
                          .validation_loss = validation_loss,
                          .denoising_error = validations_.back().denoising});
    publish_bytes(folder_.picture_file(), images::encode_png_grid(preview));
    const train::State state = trainer.state();
    store::write_model(folder_.model_file(), {header, layout_.unpack(state.weights),
                                              layout_.unpack(state.ema), named(units_)});
    log::info("{}: finished; its samples are in {}", subject_.name,
              folder_.picture_file().string());
  });
}

}  // namespace shape::study
