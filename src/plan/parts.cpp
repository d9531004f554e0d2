#include "plan/parts.hpp"

#include <algorithm>

#include <fmt/ranges.h>

namespace shape::plan {

std::vector<Part> parts_of(const store::Run& run, const Settings& settings) {
  std::vector<Part> parts = {{"search", {.search = true}}};
  int index = 0;
  for (const store::Subject& subject : run.wanted_targets(settings)) {
    parts.push_back({subject.path.lexically_relative(run.path()),
                     {.target = true, .sample = true, .evaluate = true, .hessian = true},
                     names_best(subject.folder().name()),
                     index++});
  }
  const int candidates = std::min(settings.transfer.candidates, settings.search.trials);
  for (index = 0; candidates >= 3 && index < candidates; ++index) {
    parts.push_back({fmt::format("transfer/{}", index + 1), {.transfer = true}, true, index});
  }
  return parts;
}

Part find_part(const store::Run& run, const Settings& settings, const std::string& name,
               Stages asked) {
  std::vector<std::string> names;
  for (Part& part : parts_of(run, settings)) {
    part.stages = part.stages & asked;
    if (!part.stages.search && !part.stages.uses_targets()) continue;
    if (part.name == name) return part;
    names.push_back(part.name);
  }
  throw InputError("--part {}: the parts of this stage are {}", name, names);
}

std::vector<store::Subject> targets_of(const store::Run& run, const Settings& settings,
                                       const std::optional<Part>& part) {
  std::vector<store::Subject> all = run.wanted_targets(settings);
  if (!part) return all;
  if (!part->name.starts_with("target/")) return {};
  return {all.at(part->index)};
}

std::optional<store::Subject> candidate_of(const store::Run& run, const Settings& settings,
                                           const Part& part) {
  const auto trials = search::spread(run.scored_history(), settings.transfer.candidates);
  if (part.index >= std::ssize(trials)) return std::nullopt;
  store::Subject subject = run.candidate(trials[part.index].task, settings);
  const auto is_the_same = [&](const store::Subject& target) {
    return target.folder().name() == "best" && target.schedule == subject.schedule &&
           target.seed == subject.seed && target.steps == subject.steps;
  };
  if (subject.is_borrowed || std::ranges::any_of(run.wanted_targets(settings), is_the_same)) {
    return std::nullopt;
  }
  return subject;
}

}  // namespace shape::plan
