#pragma once

#include <set>

#include "plan/prerequisites.hpp"

// What can be found wrong with a study without its images, its devices or MPI.
namespace shape::plan {

/// The scores of samples that `stages` compute with a feature network.
std::set<Score> network_scores(const Settings& settings, Stages stages);

/// Throws InputError for a bad schedule, trainer or run folder.
void check_settings(const store::Run& run, const Settings& settings, Stages stages);

/// Throws InputError if a model that `stages` train on all ranks has fewer examples in a batch than
/// `rank_count`. A rank without examples would start no all-reduce, and the others would hang.
void check_batch_sizes(const Settings& settings, Stages stages, int rank_count);

/// Throws InputError, with the commands that fetch them, if data or weights are missing.
void check_downloads(const Settings& settings, Stages stages);

/// The nearest folder that exists, going up from `path`.
std::filesystem::path existing_folder(const std::filesystem::path& path);

}  // namespace shape::plan
