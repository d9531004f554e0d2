#include "page/study.hpp"

#include <algorithm>

#include "base/betas.hpp"
#include "base/files.hpp"
#include "store/lease.hpp"

namespace shape::page {
namespace {

std::vector<Schedule> schedules_of(const Study& study) {
  std::vector<Schedule> schedules;
  const auto add = [&](const std::string& name, const std::string& spec) {
    if (!spec.empty() && std::ranges::count(schedules, spec, &Schedule::spec) == 0)
      schedules.push_back({name, spec});
  };
  if (study.best) {
    add("best", study.best->task.schedule);
  } else if (const auto* lowest = study.search ? study.search->history.lowest() : nullptr) {
    add(fmt::format("trial {}, lowest so far", lowest->task.trial), lowest->task.schedule);
  }
  for (const report::Model& model : study.results.models) add(model.name(), model.subject.schedule);
  if (!study.search) return schedules;
  for (const search::Evaluation& baseline : study.search->history.baselines)
    add(short_name(baseline.task.schedule), baseline.task.schedule);
  return schedules;
}

/// A model that was measured with another yardstick than the first counts as not measured.
Contest contest_in(Score score, std::span<const report::Model> models) {
  Contest contest{score};
  for (const report::Model& model : models) {
    for (const store::Measured& measured : model.scores) {
      if (!measured.is(score, "train")) continue;
      if (contest.entrants.empty()) contest.yardstick = measured;
      if (!contest.mismatch(measured).empty()) continue;
      if (!contest.find(model.name()))
        contest.entrants.push_back({{model.name(), model.subject.schedule}});
      contest.entrants.back().by_seed[model.subject.seed] = measured.value;
    }
  }
  std::erase_if(contest.entrants, [](const auto& one) { return std::isnan(one.summary().mean); });
  contest.rank();
  return contest;
}

std::vector<Contest> contests_of(const Study& study) {
  std::vector<Score> scores = study.settings.evaluate.wanted();
  for (size_t i = 0; i < kScoreNames.size(); ++i) scores.push_back(static_cast<Score>(i));
  std::vector<Contest> contests;
  for (const Score score : scores) {
    if (std::ranges::count(contests, score, &Contest::score) > 0) continue;
    Contest contest = contest_in(score, study.results.models);
    if (!contest.entrants.empty()) contests.push_back(std::move(contest));
  }
  return contests;
}

/// One for each schedule.
std::vector<Study::Picture> pictures_of(const Study& study) {
  constexpr size_t kMostBytes = 4'000'000;
  std::vector<Study::Picture> pictures;
  std::string last_shown;
  for (const report::Model& model : study.results.models) {
    const store::SampleFolder samples = model.subject.samples(study.settings);
    // Once anything has been sampled, the plain name may stand for other settings.
    const bool is_preview = !exists(samples.path().parent_path());
    const auto file = is_preview ? model.subject.folder().picture_file() : samples.picture_file();
    if (!model.is_trained || model.name() == last_shown || !exists(file)) continue;
    last_shown = model.name();
    pictures.push_back({model.subject.name, file,
                        file_size(file) > kMostBytes ? "" : read_file(file), is_preview});
  }
  return pictures;
}

}  // namespace

std::vector<double> Contest::Entrant::scores() const {
  std::vector<double> values;
  values.reserve(by_seed.size());
  for (const auto& [seed, value] : by_seed) values.push_back(value);
  return values;
}

void Contest::rank() {
  std::ranges::stable_sort(entrants, {},
                           [&](const Entrant& one) { return as_cost(score, one.summary().mean); });
}

const Contest::Entrant* Contest::find(std::string_view name) const {
  const auto found = std::ranges::find(entrants, name, &Entrant::name);
  return found == entrants.end() ? nullptr : &*found;
}

std::string Contest::title() const {
  return fmt::format("{} of {} samples ({} is better)", yardstick.name, yardstick.sample_count,
                     is_higher_better() ? "higher" : "lower");
}

std::string Contest::mismatch(const store::Measured& other) const {
  if (other.reference_fingerprint != yardstick.reference_fingerprint ||
      other.reference_count != yardstick.reference_count) {
    return "it is on other data";
  }
  if (other.weights != yardstick.weights) return "it was scored in a network with other weights";
  if (other.sample_count != yardstick.sample_count)
    return fmt::format("it has {} samples, not {}", other.sample_count, yardstick.sample_count);
  return other.name == yardstick.name ? "" : "its score is " + other.name;
}

Study::Study(const store::Run& run)
    : name(run.path().string()),
      settings(run.settings()),
      search(run.search()),
      results(report::collect(run, settings)),
      is_running(!store::Lease::holders(run.path()).empty()) {
  if (search) data = search->provenance.data;
  if (search && search->best_schedule(settings)) best = search::best(search->history);
  for (const report::Model& model : results.models) {
    if (data.empty()) data = model.metrics.header.provenance.data;
  }
  schedules = schedules_of(*this);
  contests = contests_of(*this);
  pictures = pictures_of(*this);
}

std::string Study::objective() const {
  return (search ? search->provenance.settings : settings).search.score_name();
}

double Study::device_hours() const {
  double total = 0;
  for (const auto& [stage, hours] : results.device_hours) total += hours;
  return results.device_hours.empty() ? NAN : total;
}

}  // namespace shape::page
