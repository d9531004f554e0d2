#include "base/log.hpp"
#include "base/memory.hpp"
#include "report/report.hpp"
#include "stages.hpp"
#include "study/dispatch.hpp"

namespace shape::jobs {

void search(study::Session& session) {
  keep_freed_memory();  // for the optimiser's matrices
  const auto scorer = session.searches_by_command() ? study::make_command_scorer(session)
                                                    : study::make_proxy_scorer(session);
  study::Dispatcher dispatcher(session, *scorer);
  dispatcher.run([&] {
    const search::History stored = session.run().starting_history(session.settings());
    search::Search search(session.settings().search, session.settings().seed,
                          session.search_space(), stored);
    for (auto round = search.ask(); !round.empty(); round = search.ask()) {
      dispatcher.score(search, round);
    }
    if (search.history().finalists != stored.finalists ||
        search.history().fresh_seeds != stored.fresh_seeds ||
        search.history().ending != stored.ending) {
      dispatcher.save(search);
    }
    if (!session.searches_by_command()) session.run().remove_proxy_checkpoints(search.history());
    log::info("the search is finished. {}",
              report::verdict(search.history(), session.settings().search));
  });
}

}  // namespace shape::jobs
