#include <algorithm>
#include <set>

#include <fmt/ranges.h>

#include "page/sections.hpp"
#include "page/verdict.hpp"

namespace shape::page {
namespace {

constexpr size_t kMostNamedSettings = 8;

/// The models of all the runs that were measured as `like` was.
struct Field {
  Contest contest;  ///< its entrants' names say which run they are from
  int runs = 0;
  std::vector<std::string> exclusions;
};

Field field_like(const Contest& like, std::span<const Study> studies) {
  Field field = {{like.score, like.yardstick}};
  for (int number = 0; const Study& study : studies) {
    ++number;
    const auto own = std::ranges::find(study.contests, like.score, &Contest::score);
    const std::string reason = own == study.contests.end()
                                   ? fmt::format("its targets have no {}", name_of(like.score))
                                   : like.mismatch(own->yardstick);
    if (!reason.empty()) {
      field.exclusions.push_back(
          fmt::format("Run {} is NOT ranked with the rest: {}.", number, reason));
      continue;
    }
    ++field.runs;
    for (const Contest::Entrant& entrant : own->entrants)
      field.contest.entrants.emplace_back(entrant).name =
          fmt::format("{} in run {}", entrant.name, number);
  }
  field.contest.rank();
  return field;
}

Field widest_field(std::span<const Study> studies) {
  Field widest;
  for (const Study& study : studies) {
    for (const Contest& contest : study.contests) {
      Field field = field_like(contest, studies);
      if (field.runs > widest.runs) widest = std::move(field);
    }
  }
  return widest;
}

Verdict verdict_on_all(std::span<const Study> studies, const Field& field,
                       const Sheet& differences) {
  Verdict verdict = {"These runs cannot be ranked: no two have targets that were scored alike."};
  if (field.runs > 1) {
    const auto& entrants = field.contest.entrants;
    // The same schedule in another run is often the very same model.
    auto rival = std::ranges::find_if(
        entrants, [&](const auto& one) { return one.spec != entrants[0].spec; });
    if (rival == entrants.end()) rival = entrants.begin() + 1;
    const report::Lead lead = lead_in(field.contest, entrants[0], *rival);
    verdict = {
        fmt::format("Across {} of {} runs, {} leads at full size: it scores {}{}.", field.runs,
                    studies.size(), entrants[0].name, lead.over(rival->name), lead.caveat()),
        {{"Score", {fmt::format("They are ranked by {}.", field.contest.title())}}}};
  }
  std::vector<std::string> cautions = field.exclusions;
  std::set<std::string> data;
  for (int number = 0; const Study& study : studies) {
    verdict.findings.push_back(
        {fmt::format("Run {}", ++number), {study.name, verdict_on(study).headline}});
    if (!study.data.empty()) data.insert(study.data);
  }
  if (data.size() > 1)
    cautions.push_back(fmt::format("The runs are on {} different sets of images.", data.size()));
  std::vector<std::string> keys;
  for (size_t i = 1; i < differences.size(); ++i) keys.push_back(differences[i][0].text);
  if (keys.size() > kMostNamedSettings)
    keys = {fmt::format("{} settings, listed below", keys.size())};
  if (!keys.empty())
    cautions.push_back(fmt::format("The runs differ in {}.", fmt::join(keys, ", ")));
  verdict.findings.push_back({"Differences", cautions});
  return verdict;
}

Sheet differing_settings(std::span<const Study> studies) {
  Sheet sheet = {{"setting"}};
  for (int number = 0; const Study& study : studies) {
    sheet[0].emplace_back(fmt::format("run {}", ++number));
    for (size_t row = 0; const auto& [key, value] : listed_settings(study.settings)) {
      if (++row == sheet.size()) sheet.push_back({key});
      sheet[row].emplace_back(value);
    }
  }
  std::erase_if(sheet, [](const auto& row) {
    return std::ranges::count(row.begin() + 1, row.end(), row[1].text, &Cell::text) ==
           std::ssize(row) - 1;
  });
  return sheet;
}

Sheet overview(std::span<const Study> studies) {
  Sheet sheet = {{"run", "folder", "data", "objective", "best's proxy", "score", "samples",
                  "best's target", "transfer ρ", "device-hours"}};
  for (int number = 0; const Study& study : studies) {
    const Contest contest = study.contests.empty() ? Contest{} : study.contests[0];
    const Contest::Entrant* best = contest.find("best");
    const auto& transfer = study.results.transfer;
    sheet.push_back({++number, study.name, study.data.substr(0, 8), study.objective(),
                     study.best ? study.best->mean : NAN, contest.yardstick.name,
                     best ? Cell(int(contest.yardstick.sample_count)) : Cell(NAN),
                     best ? best->summary() : stats::Summary{},
                     transfer ? transfer->correlations()[0].second.rho : NAN,
                     study.device_hours()});
  }
  return sheet;
}

Chart searched_schedules(Document& page, std::span<const Study> studies) {
  Chart chart = {"The searched schedules", {"time t, from clean to noise"}, {"log-SNR"}};
  for (int number = 0; const Study& study : studies) {
    ++number;
    const auto ladder = study.best ? ladder_of(study.best->task.schedule, study) : std::nullopt;
    if (!ladder) continue;
    chart.series.push_back({Mark::line, page.pen(study.best->task.schedule), log_snr_curve(*ladder),
                            fmt::format("best in run {}", number)});
  }
  return chart;
}

}  // namespace

void add_comparison(Document& page, std::span<const Study> studies) {
  const Field field = widest_field(studies);
  const Sheet differences = differing_settings(studies);
  page.verdict(verdict_on_all(studies, field, differences));
  page.section("Comparison");
  page.chart("compared-schedules", "Each run's part of the page has its baselines.",
             searched_schedules(page, studies));
  if (field.runs > 1) {
    Chart chart = {"The targets that were scored alike", {field.contest.title()}};
    Sheet sheet = {{"target", field.contest.yardstick.name, "seeds"}};
    for (const Contest::Entrant& entrant : field.contest.entrants) {
      add_seeds_row(chart, entrant.name, page.pen(entrant.spec), entrant.scores());
      sheet.push_back({entrant.name, entrant.summary(), entrant.summary().count});
    }
    page.chart("compared-scores", "A ring for each seed, and a dot for their mean.", chart);
    page.table("compared-scores", fmt::format("By {}.", field.contest.title()), sheet);
  }
  page.table("runs",
             "Proxies' scores compare only within a run, and targets' only with the same data, "
             "score and samples.",
             overview(studies));
  page.table("differences", "The settings that differ.", differences);
}

}  // namespace shape::page
