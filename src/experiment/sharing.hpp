#pragma once

#include <span>

#include "search/space.hpp"
#include "store/run.hpp"

// A run takes from its neighbours what it would otherwise compute, and nothing that would differ.
// They are only read, and one that cannot be read is passed over.
namespace shape::experiment {

/// Whether the two give the same search, from its first trial to its best.
bool is_same_search(const Settings& one, const Settings& other);
/// Whether they give a schedule the same score on a seed.
bool has_same_proxies(const Settings& one, const Settings& other);

/// Carries the run's search on for as long as others have the scores that it asks for.
void adopt_search(const store::Run& run, store::Provenance provenance, const search::Space& space,
                  std::span<const store::Run> others);

/// Links the furthest checkpoint that another run has of this training, so that it resumes there.
void adopt_training(const store::Subject& subject, const store::Provenance& provenance,
                    std::span<const store::Run> others);

/// Links the samples, scores and spectra that other runs have of these very weights.
void adopt_measurements(const store::Subject& subject, const Settings& settings,
                        std::span<const store::Run> others);

}  // namespace shape::experiment
