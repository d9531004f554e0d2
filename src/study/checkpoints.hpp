#pragma once

#include "study/session.hpp"
#include "train/trainer.hpp"

namespace shape::study {

store::Checkpoint to_checkpoint(store::TargetHeader header, const nets::Layout& layout,
                                const train::State& state, std::vector<StepRecord> curve);
train::State to_state(const store::Checkpoint& checkpoint, const nets::Layout& layout);

/// Lets a proxy go on, on any rank, from where an earlier job or rung left it. The rank that
/// trains it writes the file, and rank 0 deletes it once the final score is stored.
class ProxyCheckpoint {
 public:
  ProxyCheckpoint(const Session& session, search::Task task, const nets::Layout& layout);

  /// Restores the trainer, if there is a checkpoint of this very task. Returns the seconds spent
  /// since its last rung.
  double resume(train::Trainer& trainer);

  /// Does nothing unless the trainer has moved on.
  void save(const train::Trainer& trainer, double seconds);

 private:
  store::Provenance provenance_;
  search::Task task_;
  const nets::Layout& layout_;
  std::filesystem::path file_;
  int saved_step_ = 0;
};

}  // namespace shape::study
