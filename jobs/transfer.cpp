#include "base/log.hpp"
#include "experiment/models.hpp"
#include "report/report.hpp"
#include "stages.hpp"
#include "study/share.hpp"

namespace shape::jobs {
namespace {

/// A subject that is not trained has diverged, and keeps the worst score.
store::Transfer tabulate(const study::Session& session, std::span<const search::Evaluation> trials,
                         std::span<const Subject> subjects) {
  const Settings& settings = session.settings();
  const Score score = settings.evaluate.wanted().front();
  store::Transfer transfer{session.provenance(), std::string(name_of(score))};
  for (size_t i = 0; i < subjects.size(); ++i) {
    const Subject& subject = subjects[i];
    store::Candidate& candidate = transfer.candidates.emplace_back(
        store::Candidate{trials[i].task.trial, subject.schedule, trials[i].outcome.score});
    if (!subject.is_trained()) continue;

    const auto evaluation = store::read_evaluation(subject.samples(settings).evaluation_file());
    transfer.score = evaluation.against_training(score).name;
    candidate.target_score = as_cost(score, evaluation.against_training(score).value);
    const store::Curvature curvature = store::read_curvature(
        subject.folder().hessian_file(subject.hessian_steps().front(), settings.hessian));
    candidate.kappa = store::mean_kappa(curvature.own);
    candidate.common_kappa = store::mean_kappa(curvature.common);
  }
  return transfer;
}

void train_and_measure(study::Session& session, std::span<const Subject> subjects) {
  std::vector<Subject> trained;
  for (const Subject& subject : subjects) {
    const auto is_marked = [&] { return experiment::has_diverged(subject, session.provenance()); };
    if (study::from_leader(session.world(), is_marked)) continue;
    if (const auto failure = train_model(session, subject)) {
      log::warn("{}. It ranks last", *failure);
    } else {
      trained.push_back(subject);
    }
  }
  sample(session, trained);
  evaluate(session, trained, {});
  hessian(session, trained);
}

}  // namespace

void transfer(study::Session& session) {
  cluster::World& world = session.world();
  const Settings& settings = session.settings();
  if (settings.transfer.candidates == 0)
    return log::info("transfer.candidates is 0, so there is no transfer stage");
  if (session.part()) return train_and_measure(session, study::candidates_of_part(session));

  std::vector<search::Evaluation> trials;
  const bool finished = study::from_leader(world, [&] {
    trials = search::spread(session.run().scored_history(), settings.transfer.candidates);
    return session.run().transfer(settings).has_value();
  });
  if (!finished) {
    const std::vector<Subject> subjects = study::candidates(session, trials);
    if (subjects.size() < 3)
      return log::warn("transfer is skipped: it needs 3 trials with a score");
    train_and_measure(session, subjects);
    world.on_leader([&] {
      session.before_write();
      store::write_transfer(session.run().transfer_file(), tabulate(session, trials, subjects));
    });
  }
  world.on_leader([&] {
    log::info("the transfer stage is finished. {}",
              report::transfer_verdict(*session.run().transfer(settings)));
  });
}

}  // namespace shape::jobs
