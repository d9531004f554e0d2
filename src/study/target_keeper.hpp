#pragma once

#include <future>
#include <optional>
#include <string>

#include "base/progress.hpp"
#include "images/image_set.hpp"
#include "study/blueprint.hpp"
#include "study/subjects.hpp"
#include "study/training.hpp"
#include "train/trainer.hpp"

namespace shape::study {

/// Keeps one target's files in step with its trainer. All ranks make each call; rank 0 writes, in
/// the background.
class TargetKeeper {
 public:
  /// Gives the averaged weights' denoising error. Only rank 0 calls it.
  using Validate = std::function<double()>;

  /// An earlier `best` that was another schedule is moved aside.
  TargetKeeper(const Session& session, Subject subject, const Blueprint& blueprint);

  bool finished() const { return finished_; }

  /// Puts the trainer where the last checkpoint left it.
  void resume(train::Trainer& trainer);

  /// The next step after `step` at which record() must see the trainer.
  int next_pause(int step) const;

  /// Shows progress, and validates and checkpoints when it is time. False if training has diverged.
  /// Throws after a checkpoint if the job is asked to stop.
  [[nodiscard]] bool record(train::Trainer& trainer, const Validate& validate);

  /// Writes the finished target, with rank 0's results.
  void finish(const train::Trainer& trainer, double validation_loss, const Validate& validate,
              const images::ImageSet& preview);

 private:
  void save(const train::Trainer& trainer, bool with_checkpoint);
  void finish_writing();

  const Session& session_;
  const nets::Layout& layout_;
  at::Tensor units_;
  Subject subject_;
  store::TargetFolder folder_;
  std::vector<int> kept_steps_;  ///< whose checkpoints the Hessian stage may need
  std::vector<Validation> validations_;
  bool finished_ = false;
  Cadence cadence_;
  std::optional<Progress> progress_;
  Stopwatch since_checkpoint_;
  Stopwatch since_metrics_;
  std::future<void> writing_;
};

}  // namespace shape::study
