#include "experiment/sharing.hpp"

#include <algorithm>
#include <ranges>
#include <set>

#include "base/files.hpp"
#include "base/log.hpp"
#include "base/pulse.hpp"
#include "experiment/models.hpp"
#include "search/rungs.hpp"
#include "search/search.hpp"

namespace shape::experiment {
namespace fs = std::filesystem;
namespace {

using store::Provenance;
using store::Subject;
using store::TargetFolder;
using store::TargetHeader;

/// False if the other run's files are damaged, going, or closed to us.
bool succeeds(const auto& work) {
  pulse();
  try {
    work();
    return true;
  } catch (const InputError&) {
    return false;
  } catch (const fs::filesystem_error&) {
    return false;
  }
}

/// `is_right` checks the new link or copy, since the other run may give the name to a new file
/// meanwhile.
bool link_if(const fs::path& name, const fs::path& file, const auto& is_right) {
  return !exists(name) && succeeds([&] {
    if (!exists(file)) throw InputError("it is not there");
    publish(name, [&](const fs::path& link) {
      link_or_copy(file, link);
      if (!is_right(link)) throw InputError("it is another");
    });
  });
}

void for_each_model(std::span<const store::Run> runs, const auto& visit) {
  for (const store::Run& run : runs) {
    succeeds([&] {
      for (const auto& folders : {run.targets(), run.candidates()}) {
        for (const TargetFolder& folder : folders) succeeds([&] { visit(folder); });
      }
    });
  }
}

bool fits(const Provenance& stored, const Provenance& now) {
  // The baseline constant-rate follows the targets' images, which need not be the proxies'.
  const std::string& theirs = stored.settings.data.spectrum;
  const std::string& mine = now.settings.data.spectrum;
  return has_same_proxies(stored.settings, now.settings) && stored.data == now.data &&
         (theirs.empty() || mine.empty() || theirs == mine);
}

auto key_of(const search::Task& task) {
  return std::tuple(task.schedule, task.seed, task.rungs_left);
}
using Outcomes = std::map<decltype(key_of({})), search::Outcome>;

/// A proxy that diverged would again. A user's trainer may have failed by chance.
void add_outcomes(Outcomes& known, const store::SearchRecord& record) {
  const SearchSettings& settings = record.provenance.settings.search;
  const search::History& history = record.history;
  for (const auto* group : {&history.trials, &history.baselines, &history.repeats}) {
    for (const search::Evaluation& one : *group) {
      for (const auto& [task, outcome] : search::outcomes_of(settings, one)) {
        if (outcome.failure.empty() || settings.command.empty())
          known.try_emplace(key_of(task), outcome);
      }
    }
  }
}

/// The search itself asks, so its rounds and finalists are those that it would have had alone.
int replay(search::Search& search, const Outcomes& known) {
  int told = 0;
  for (bool knew_all = true; knew_all;) {
    pulse();
    const std::vector<search::Evaluation> round = search.ask();
    knew_all = !round.empty();
    for (const search::Evaluation& asked : round) {
      const auto found = known.find(key_of(asked.task));
      knew_all &= found != known.end();
      if (found == known.end()) continue;
      search.tell(asked.task, found->second);
      ++told;
    }
  }
  return told;
}

/// One whose trials depend on timing cannot be replayed, but any is as good as another.
void adopt_whole_search(const store::Run& run, const Provenance& now,
                        std::span<const store::Run> others) {
  const auto is_whole = [&](const fs::path& file) {
    const store::SearchRecord record = store::read_search(file);
    return fits(record.provenance, now) && record.best_schedule(now.settings) &&
           is_same_search(record.provenance.settings, now.settings);
  };
  for (const store::Run& other : others) {
    if (link_if(run.search_file(), other.search_file(), is_whole)) {
      log::info("the search is that of {}", other.path().string());
    }
  }
}

/// Whether training alone would have validated at the same steps, up to `step`.
bool has_same_curve(std::span<const Validation> curve, int step, const Subject& subject,
                    int every) {
  int next = std::min(every, subject.steps);
  for (const Validation& point : curve) {
    if (point.step > step) break;
    if (point.step != next) return false;
    next = next == subject.steps ? next + 1 : std::min(next + every, subject.steps);
  }
  return next > step;
}

/// The furthest checkpoint of `other` that has all that the subject's own would have left behind.
int furthest_step(const TargetFolder& other, const Subject& subject, const Provenance& provenance) {
  const auto header = other.header();
  if (!header || !is_same_training(*header, subject, provenance)) return 0;
  const std::vector<Validation> curve = store::read_metrics(other.metrics_file()).validations;
  const std::vector<int> stored = other.checkpoint_steps();
  for (const int step : stored | std::views::reverse) {
    const auto is_lost = [&](int kept) {
      return kept < step && std::ranges::count(stored, kept) == 0;
    };
    if (step <= subject.steps && std::ranges::none_of(subject.kept_steps(), is_lost) &&
        has_same_curve(curve, step, subject, provenance.settings.validate_every)) {
      return step;
    }
  }
  return 0;
}

}  // namespace

bool has_same_proxies(const Settings& one, const Settings& other) {
  return are_compatible(one, other, one.search.command.empty() ? kProxySearch : kCommandSearch);
}

bool is_same_search(const Settings& one, const Settings& other) {
  const auto course = [](const SearchSettings& s) {
    return std::tie(s.trials, s.initial, s.batch, s.baselines, s.finalists, s.repeats,
                    s.asynchronous, s.device_hours, s.patience);
  };
  return has_same_proxies(one, other) && course(one.search) == course(other.search);
}

void adopt_search(const store::Run& run, Provenance provenance, const search::Space& space,
                  std::span<const store::Run> others) {
  const Settings& settings = provenance.settings;
  if (!settings.search.command.empty()) provenance.data.clear();
  if (settings.search.asynchronous) return adopt_whole_search(run, provenance, others);
  Outcomes known;
  for (const store::Run& other : others) {
    succeeds([&] {
      const auto record = other.search();
      if (record && fits(record->provenance, provenance)) add_outcomes(known, *record);
    });
  }
  if (known.empty()) return;

  search::Search search(settings.search, settings.seed, space, run.starting_history(settings));
  const int told = replay(search, known);
  if (told == 0) return;
  store::write_search(run.search_file(), {provenance, search.history()});
  log::info("the search takes {} scores from other runs", told);
}

void adopt_training(const Subject& subject, const Provenance& provenance,
                    std::span<const store::Run> others) {
  if (subject.is_trained()) return;
  store::Run::supersede(subject);
  const TargetFolder own = subject.folder();
  const int reached = own.header().value_or(TargetHeader{}).step;
  int furthest = reached;
  std::optional<TargetFolder> source;
  for_each_model(others, [&](const TargetFolder& other) {
    const int step = furthest_step(other, subject, provenance);
    if (step <= furthest) return;
    furthest = step;
    source = other;
  });
  if (!source) return;

  const auto is_ours = [&](const fs::path& file) {
    return is_same_training(store::read_header(file), subject, provenance);
  };
  std::vector<int> steps = subject.kept_steps();
  steps.push_back(furthest);
  for (const int step : std::set(steps.begin(), steps.end())) {
    if (step <= reached || step > furthest) continue;
    if (!link_if(own.checkpoint_file(step), source->checkpoint_file(step), is_ours)) return;
  }
  log::info("{}: its first {} steps are those of {}", subject.name, furthest,
            source->path().string());
}

void adopt_measurements(const Subject& subject, const Settings& settings,
                        std::span<const store::Run> others) {
  const TargetFolder own = subject.folder();
  const store::SampleFolder samples = subject.samples(settings);
  for_each_model(others, [&](const TargetFolder& other) {
    const auto theirs = [&](const fs::path& file) {
      return other.path() / file.lexically_relative(own.path());
    };
    // A measurement is taken only from the run that shares the file which it was made from.
    const auto adopt = [&](const fs::path& file, const fs::path& origin, auto decisive) {
      const auto shares_origin = [&] { return has_same_content(origin, theirs(origin)); };
      return shares_origin() && link_if(file, theirs(file), [&](const fs::path& link) {
               return shares_origin() &&
                      decisive(store::read_header(link).provenance.settings) == decisive(settings);
             });
    };
    if (adopt(samples.samples_file(), own.checkpoint_file(subject.steps),
              [](const Settings& s) { return s.timesteps; })) {
      remove(samples.evaluation_file());  // of earlier samples, if those were lost
    }
    adopt(samples.evaluation_file(), samples.samples_file(),
          [](const Settings& s) { return s.data.test_path; });
    for (const int step : subject.hessian_steps()) {
      adopt(own.hessian_file(step, settings.hessian), own.checkpoint_file(step),
            [](const Settings& s) { return s.hessian.max_products; });
    }
  });
}

}  // namespace shape::experiment
