#include "study/dispatch.hpp"

#include "base/log.hpp"
#include "base/stop.hpp"
#include "search/budget.hpp"
#include "search/rungs.hpp"
#include "study/share.hpp"

namespace shape::study {
namespace {

void announce(const search::Evaluation& evaluation, const Settings& settings) {
  const std::string name = evaluation.task.name(settings.seed);
  if (evaluation.state == search::State::failed) {
    log::warn("{} failed: {}", name, evaluation.outcome.failure);
  } else if (evaluation.state == search::State::pruned) {
    log::info("{}: {:.5g} at step {}", name, evaluation.outcome.partial.back(),
              search::steps_with(settings, evaluation.task.rungs_left));
  } else {
    log::info("{}: {:.5g}", name, evaluation.outcome.score);
  }
}

/// In whole proxies.
double length_of(const search::Task& task, const Settings& settings) {
  const int steps =
      search::steps_with(settings, task.rungs_left) - search::steps_before(settings, task);
  return double(steps) / settings.proxy.training.steps;
}

}  // namespace

Dispatcher::Dispatcher(const Session& session, Scorer& scorer)
    : session_(session),
      scorer_(scorer),
      farm_(session.world(), scorer.lanes(), [&scorer](const Json& wave) {
        return scorer.score(wave.get<std::vector<search::Task>>());
      }) {}

void Dispatcher::run(const std::function<void()>& lead) {
  cluster::World& world = session_.world();
  std::exception_ptr failure;
  if (!world.leads()) {
    farm_.serve();
  } else {
    try {
      lead();
    } catch (...) {
      // In the middle of a round the others are busy, and the job must end without them.
      if (in_round_) throw;
      failure = std::current_exception();
    }
    farm_.dismiss();
  }
  progress_.reset();
  world.together([&] {
    if (failure) std::rethrow_exception(failure);
  });
}

void Dispatcher::score(search::Search& search, std::vector<search::Evaluation> round) {
  const SearchSettings& settings = session_.settings().search;
  double done = search::training_so_far(settings, search.history());
  if (!progress_) progress_.emplace("search", "proxies", done, search.planned());
  progress_->set_total(search.planned());
  save(search);
  const bool asynchronous = settings.asynchronous;
  if (!asynchronous)
    log::info("round {}: scoring {} schedule(s)", round.back().round, round.size());

  std::vector<search::Evaluation> unsaved;
  const auto save_results = [&] {
    save(search);
    for (const search::Evaluation& result : std::exchange(unsaved, {})) {
      if (result.state != search::State::failed) note_saved();  // a failure may be tried again
      if (result.state != search::State::pruned && !session_.searches_by_command())
        session_.run().remove_proxy_checkpoint(result.task);
    }
  };
  const auto on_result = [&](size_t task, const Json& outcome) {
    unsaved.push_back(search.tell(round[task].task, outcome.get<search::Outcome>()));
    announce(unsaved.back(), session_.settings());
    done = search::training_so_far(settings, search.history());
  };
  const auto on_tick = [&](size_t running) {
    // The other ranks are taken to be as far as this one, in tasks as long as the latest.
    progress_->update(done + running * scorer_.fraction_done() *
                                 length_of(round.back().task, session_.settings()));
    if (!unsaved.empty()) save_results();
  };
  const auto on_spare_lanes = [&](size_t lanes) -> size_t {
    if (!asynchronous) return 0;
    const std::vector<search::Evaluation> more = search.ask_more(static_cast<int>(lanes));
    if (more.empty()) return 0;
    round.insert(round.end(), more.begin(), more.end());
    progress_->set_total(search.planned());
    save_results();
    return more.size();
  };
  in_round_ = true;
  farm_.run(round.size(), [&](size_t task) { return Json(round[task].task); },
            {on_result, on_tick, on_spare_lanes});
  in_round_ = false;
  if (stop_requested()) throw Stopped("the search has stopped; the same command resumes it");
}

void Dispatcher::save(const search::Search& search) const {
  store::SearchRecord record{session_.provenance(Size::proxy), search.history(),
                             progress_ ? progress_->seconds_left() : std::nullopt};
  if (session_.searches_by_command()) record.provenance = {session_.settings()};
  session_.before_write();
  store::write_search(session_.run().search_file(), record);
}

}  // namespace shape::study
