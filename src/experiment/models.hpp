#pragma once

#include "store/run.hpp"

// What makes two trainings the same, and what a study records of one that fails.
namespace shape::experiment {

/// Whether a file with this header comes from the training that `subject` gets in a run with that
/// provenance, at whatever step. The images are compared only if `run` has their fingerprint.
bool is_same_training(const store::TargetHeader& header, const store::Subject& subject,
                      const store::Provenance& run);

void note_divergence(const store::Subject& subject);
bool has_diverged(const store::Subject& subject, const store::Provenance& run);

}  // namespace shape::experiment
