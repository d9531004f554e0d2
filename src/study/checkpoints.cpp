#include "study/checkpoints.hpp"

#include "base/log.hpp"
#include "base/stop.hpp"
#include "search/rungs.hpp"

namespace shape::study {

store::Checkpoint to_checkpoint(store::TargetHeader header, const nets::Layout& layout,
                                const train::State& state, std::vector<StepRecord> curve) {
  return {{std::move(header), layout.unpack(state.weights), layout.unpack(state.ema)},
          layout.unpack(state.first_moment),
          layout.unpack(state.second_moment),
          state.counters,
          state.level_errors,
          std::move(curve)};
}

train::State to_state(const store::Checkpoint& checkpoint, const nets::Layout& layout) {
  return {layout.pack(checkpoint.weights),
          layout.pack(checkpoint.ema),
          layout.pack(checkpoint.first_moment),
          layout.pack(checkpoint.second_moment),
          checkpoint.counters,
          checkpoint.level_errors};
}

ProxyCheckpoint::ProxyCheckpoint(const Session& session, search::Task task,
                                 const nets::Layout& layout)
    : provenance_(session.provenance(Size::proxy).of_method(task.schedule)),
      task_(std::move(task)),
      layout_(layout),
      file_(session.run().proxy_checkpoint_file(task_)) {}

double ProxyCheckpoint::resume(train::Trainer& trainer) {
  if (!exists(file_)) return 0;
  try {
    store::Checkpoint stored = store::read_checkpoint(file_);
    // Until a search has a score, its settings may change.
    const store::Provenance& origin = stored.header.provenance;
    if (stored.header.step > search::steps_with(provenance_.settings, task_.rungs_left) ||
        stored.header.schedule != task_.schedule || origin.data != provenance_.data ||
        !are_compatible(origin.settings, provenance_.settings, kProxySearch)) {
      return 0;
    }
    const train::State state = to_state(stored, layout_);
    trainer.restore(state, std::move(stored.curve));
    saved_step_ = trainer.step();
    if (saved_step_ <= search::steps_before(provenance_.settings, task_)) return 0;
    log::info("{}: resuming from step {}", task_.name(provenance_.settings.seed), saved_step_);
    return stored.seconds.value_or(0);
  } catch (const store::Damaged& damage) {
    log::warn("{}. That proxy starts again", damage.what());
    return 0;
  }
}

void ProxyCheckpoint::save(const train::Trainer& trainer, double seconds) {
  if (trainer.step() == saved_step_) return;
  const train::State state = trainer.state();
  if (state.counters.failures > 0) return;  // the weights may be ruined
  store::Checkpoint checkpoint = to_checkpoint(
      {provenance_, task_.schedule, trainer.step(), task_.seed}, layout_, state, trainer.curve());
  checkpoint.seconds = seconds;
  store::write_checkpoint(file_, checkpoint);
  saved_step_ = trainer.step();
  note_saved();
}

}  // namespace shape::study
