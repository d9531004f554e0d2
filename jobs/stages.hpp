#pragma once

#include <span>

#include "study/subjects.hpp"

// Every rank runs a stage, and each stage resumes where an earlier job left it.
namespace shape::jobs {

using study::Subject;

/// Says what a run would do and tries the devices, without writing anything.
void check(study::Session& session);

/// Finds the schedule whose proxy scores best.
void search(study::Session& session);

/// Trains each of target.schedules at full size.
void target(study::Session& session);
/// One such model. Returns why it failed, if it diverged.
std::optional<std::string> train_model(study::Session& session, const Subject& subject);

/// Draws sample.count images from each model's averaged weights.
void sample(study::Session& session, std::span<const Subject> subjects);

/// Scores each model's samples, and the `outside` images, against real ones.
void evaluate(study::Session& session, std::span<const Subject> subjects,
              std::span<const std::string> outside);

/// Finds the spectrum of each model's Hessian.
void hessian(study::Session& session, std::span<const Subject> subjects);

/// Trains and measures some of the search's trials at full size, to see if proxies rank them right.
void transfer(study::Session& session);

}  // namespace shape::jobs
