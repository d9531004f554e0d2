#pragma once

#include "nets/backbone.hpp"
#include "study/session.hpp"

// The trained models that the stages after the search work on. All ranks make each call.
namespace shape::study {

using store::Subject;

/// Each of target.schedules with each of target.seeds, or just the job's part.
std::vector<Subject> wanted_targets(const Session& session);

/// The search's `trials` at target size.
std::vector<Subject> candidates(const Session& session, std::span<const search::Evaluation> trials);

/// For a job on a part of the transfer stage: one model, or none.
std::vector<Subject> candidates_of_part(const Session& session);

/// The group `weights` or `ema` of a model or checkpoint that rank 0 reads, flat and on the CPU.
at::Tensor load_weights(const Session& session, const nets::Layout& layout,
                        const std::filesystem::path& file, const std::string& group);

store::TargetHeader header_of(const Session& session, const Subject& subject, int step);

}  // namespace shape::study
