#include "plan/prerequisites.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "base/betas.hpp"
#include "store/compatibility.hpp"

namespace shape::plan {
namespace {

using store::Subject;

void require_trained(const Subject& subject) {
  if (subject.is_trained()) return;
  throw InputError(
      "{} holds no finished model of {} at {} steps. Run --stage target first, or change "
      "target.schedules",
      subject.path.string(), short_name(subject.schedule), subject.steps);
}

void require_imported(const Subject& subject) {
  if (subject.is_trained()) return;
  throw InputError("{} has lost its imported model. Import it again, or change target.schedules",
                   subject.path.string());
}

void require_sampled(const Subject& subject, const Settings& settings) {
  require_trained(subject);
  if (exists(subject.samples(settings).samples_file())) return;
  throw InputError("{} has no samples for the present sample settings. Run --stage sample first",
                   subject.name);
}

void require_checkpoints(const Subject& subject, bool will_train) {
  const auto header = subject.folder().header();
  const int reached = header && header->schedule == subject.schedule ? header->step : 0;
  const std::vector<int> stored = subject.folder().checkpoint_steps();
  if (!will_train && reached < std::max(subject.halfway(), 1)) require_trained(subject);
  for (const int step : subject.hessian_steps()) {
    if (will_train && (step > reached || reached == 0)) continue;
    if (reached > 0 && std::ranges::count(stored, step) > 0) continue;
    throw InputError(
        "the Hessian of {} is wanted at step {}, but {} has checkpoints at {} only. Set "
        "hessian.steps to some of those; other steps must be named before training passes them",
        subject.name, step, subject.path.string(), stored);
  }
}

void require_candidates(const store::Run& run, const Settings& settings) {
  if (!run.best_schedule(settings)) {
    throw InputError("{} has no finished search of {} trials. Run --stage search first",
                     run.path().string(), settings.search.trials);
  }
  const auto trials = search::spread(run.scored_history(), settings.transfer.candidates);
  if (trials.size() >= 3) return;
  throw InputError("only {} trial(s) have a score, but a correlation needs 3; raise search.trials",
                   trials.size());
}

}  // namespace

void check_prerequisites(const store::Run& run, const Settings& settings, Stages stages,
                         std::span<const Subject> targets) {
  if (stages.transfer && settings.transfer.candidates > 0) {
    if (!stages.search) require_candidates(run, settings);
    store::require_candidates_to_grow(run, settings);
  }
  // With images from elsewhere to score, the run need have no models.
  const bool scores_targets = stages.evaluate && settings.evaluate.images.empty();
  if (!stages.target && !stages.sample && !scores_targets && !stages.hessian) return;

  if (settings.target_schedules.empty()) throw InputError("target.schedules is empty");
  for (const int step : settings.hessian.steps) {
    if (step <= settings.target.training.steps) continue;
    throw InputError("hessian.steps has {}, but target.steps is {}", step,
                     settings.target.training.steps);
  }
  for (const Subject& subject : targets) {
    if (subject.schedule.empty() && !stages.search) {
      throw InputError(
          "target.schedules has 'best', but {} has no finished search of {} trials. Run --stage "
          "search first, or name only fixed schedules",
          run.path().string(), settings.search.trials);
    }
    const bool is_imported = subject.is_imported();
    if (is_imported) require_imported(subject);
    if (stages.sample && !stages.target) require_trained(subject);
    if (scores_targets && !stages.sample) require_sampled(subject, settings);
    if (stages.hessian && !is_imported) require_checkpoints(subject, stages.target);
  }
}

}  // namespace shape::plan
