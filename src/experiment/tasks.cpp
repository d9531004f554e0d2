#include "experiment/tasks.hpp"

#include <algorithm>

#include "base/spec.hpp"
#include "experiment/models.hpp"
#include "experiment/sharing.hpp"

namespace shape::experiment {
namespace {

using store::Subject;

/// A model, as far as the settings tell it from others.
struct Model {
  size_t task;
  size_t variant;
  std::string schedule;  ///< or its place in a search
  Subject subject;
};

/// The proxies of `mine` that a search with the same proxies and `theirs` has scored.
int common_proxies(const SearchSettings& mine, const SearchSettings& theirs) {
  if (mine.asynchronous || theirs.asynchronous) return 0;
  const int trials = std::min(mine.trials, theirs.trials);
  const int initial = std::min(mine.initial, theirs.initial);
  const bool same_rounds = mine.initial == theirs.initial && mine.batch == theirs.batch;
  const int baselines = std::ranges::count_if(mine.baselines, [&](const std::string& baseline) {
    return std::ranges::count(theirs.baselines, baseline) > 0;
  });
  if (trials <= initial || !same_rounds || baselines < std::ssize(mine.baselines)) {
    return baselines + std::min(trials, initial);
  }
  return baselines + trials - (mine.trials == theirs.trials ? 0 : (trials - initial) % mine.batch);
}

/// Whether the finished `theirs` leaves all that `mine` would have left by then.
bool leads_to(const Subject& theirs, const Subject& mine, int validate_every) {
  std::vector<int> left = theirs.kept_steps();
  const auto is_lost = [&](int kept) {
    return kept < theirs.steps && std::ranges::count(left, kept) == 0;
  };
  return std::ranges::none_of(mine.kept_steps(), is_lost) &&
         (theirs.steps == mine.steps ||
          (theirs.steps < mine.steps && theirs.steps % validate_every == 0));
}

class Planner {
 public:
  void add(size_t number, const Variant& variant) {
    const Settings& settings = variant.settings;
    const std::vector<Subject> targets = variant.run.wanted_targets(settings);
    for (plan::Part& part : plan::parts_of(variant.run, settings)) {
      part.stages = part.stages & variant.stages;
      if (!part.stages.search && !part.stages.uses_targets()) continue;
      Task task{number, part, settings};
      if (part.stages.search) {
        plan_search(task);
      } else if (part.stages.transfer) {
        const Subject candidate{.seed = settings.seed, .steps = settings.transfer_steps()};
        const std::string place = part.name + " of " + std::to_string(settings.transfer.candidates);
        plan_model(task, place, candidate, variant.stages);
      } else {
        const Subject& target = targets.at(part.index);
        const std::string spec = part.needs_search ? target.folder().name() : target.schedule;
        task.settings = with_method(settings, spec);
        plan_model(task, spec, target, variant.stages);
      }
      tasks.push_back(std::move(task));
    }
  }

  std::vector<Task> tasks;

 private:
  void plan_search(Task& task) {
    const Settings& mine = task.settings;
    own_search_ = first_such_search_ = tasks.size();
    const int all = task.work.proxies = count_proxies(mine.search);
    for (size_t i = 0; i < tasks.size(); ++i) {
      const Settings& theirs = tasks[i].settings;
      if (!tasks[i].part.stages.search || !has_same_proxies(mine, theirs) ||
          mine.proxy_data().path != theirs.proxy_data().path) {
        continue;
      }
      const bool is_same = is_same_search(mine, theirs);
      const int left = is_same ? 0 : all - common_proxies(mine.search, theirs.search);
      if (left >= task.work.proxies) continue;
      if (is_same) first_such_search_ = i;
      task.work.proxies = left;
      task.after = {i};
    }
  }

  void plan_model(Task& task, std::string schedule, const Subject& subject, plan::Stages stages) {
    if (task.part.needs_search) {
      task.after.insert(own_search_);
      schedule += fmt::format(" in search {}", first_such_search_);
    }
    task.work = {0, subject.steps, stages.sample, stages.evaluate, stages.hessian};
    const Settings& mine = task.settings;
    for (const Model& other : models_) {
      const Settings& theirs = tasks[other.task].settings;
      // Jobs on one run take nothing from each other.
      if (other.variant == task.variant || other.schedule != schedule ||
          other.subject.seed != subject.seed || theirs.data.path != mine.data.path ||
          theirs.validate_every != mine.validate_every || !are_compatible(theirs, mine, kTarget) ||
          !leads_to(other.subject, subject, mine.validate_every)) {
        continue;
      }
      if (take_over(task, subject, other)) task.after.insert(other.task);
    }
    models_.push_back({tasks.size(), task.variant, std::move(schedule), subject});
  }

  /// Whether `other`, which is the same training, saves the task any work.
  bool take_over(Task& task, const Subject& subject, const Model& other) const {
    const Settings& mine = task.settings;
    const Settings& theirs = tasks[other.task].settings;
    const int steps_left = subject.steps - other.subject.steps;
    bool saves = steps_left < task.work.steps;
    task.work.steps = std::min(task.work.steps, steps_left);
    if (steps_left > 0) return saves;

    const auto strike = [&](bool& work, bool is_done) {
      saves |= work && is_done;
      work &= !is_done;
    };
    const store::TargetFolder folder("");
    const bool same_samples = folder.samples(0, mine).path() == folder.samples(0, theirs).path();
    strike(task.work.samples, same_samples);
    strike(task.work.scores, same_samples && mine.evaluate == theirs.evaluate);
    strike(task.work.hessian,
           subject.listed_steps == other.subject.listed_steps &&
               folder.hessian_file(0, mine.hessian) == folder.hessian_file(0, theirs.hessian));
    return saves;
  }

  std::vector<Model> models_;
  size_t own_search_ = 0;
  size_t first_such_search_ = 0;
};

/// In the order in which they may need each other.
constexpr std::array kKinds = {"search", "fixed", "searched"};
size_t kind_of(const Task& task) {
  return task.part.stages.search ? 0 : task.part.needs_search ? 2 : 1;
}

}  // namespace

int count_proxies(const SearchSettings& search) {
  const int baselines = std::ssize(search.baselines);
  return search.trials + baselines +
         search.repeats * (std::min(search.finalists, search.trials) + baselines);
}

std::vector<Task> tasks_of(const Study& study) {
  Planner planner;
  for (size_t i = 0; i < study.variants.size(); ++i) planner.add(i, study.variants[i]);
  return planner.tasks;
}

std::vector<Wave> waves_of(std::span<const Task> tasks) {
  using Place = std::pair<size_t, int>;  // a kind, and how far down its chain of shared work
  std::vector<Place> places;
  std::map<Place, Wave> waves;
  for (const Task& task : tasks) {
    Place place = {kind_of(task), 1};
    for (const size_t needed : task.after) {
      const auto [kind, depth] = places[needed];
      if (kind == place.first) place.second = std::max(place.second, depth + 1);
    }
    Wave& wave = waves[place];
    wave.name = fmt::format("{}-{}", kKinds[place.first], place.second);
    wave.tasks.push_back(places.size());
    for (const size_t needed : task.after) wave.after.insert(waves[places[needed]].name);
    places.push_back(place);
  }
  std::vector<Wave> ordered;
  ordered.reserve(waves.size());
  for (auto& [place, wave] : waves) ordered.push_back(std::move(wave));
  return ordered;
}

}  // namespace shape::experiment
