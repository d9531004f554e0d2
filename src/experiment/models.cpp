#include "experiment/models.hpp"

#include "base/files.hpp"
#include "base/spec.hpp"

namespace shape::experiment {
namespace {

/// A second name of the metrics as they were then, whose header says which training it was.
std::filesystem::path divergence_file(const store::Subject& subject) {
  return subject.path / "diverged.h5";
}

}  // namespace

bool is_same_training(const store::TargetHeader& header, const store::Subject& subject,
                      const store::Provenance& run) {
  return !subject.schedule.empty() && header.seed == subject.seed &&
         (run.data.empty() || header.provenance.data == run.data) &&
         header.schedule == subject.schedule &&
         are_compatible(header.provenance.settings, with_method(run.settings, subject.schedule),
                        kTarget);
}

void note_divergence(const store::Subject& subject) {
  publish_link(divergence_file(subject), subject.folder().metrics_file());
}

bool has_diverged(const store::Subject& subject, const store::Provenance& run) {
  if (!exists(divergence_file(subject)) || subject.is_trained()) return false;
  const store::TargetHeader header = store::read_header(divergence_file(subject));
  return header.step <= subject.steps && is_same_training(header, subject, run);
}

}  // namespace shape::experiment
