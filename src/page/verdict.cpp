#include "page/verdict.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "base/betas.hpp"
#include "page/text.hpp"
#include "search/budget.hpp"

namespace shape::page {
namespace {

using report::Lead;
using report::rounded;
using Sentences = std::vector<std::string>;

/// One schedule against another.
struct Match {
  std::string rival;
  Lead lead;
  double own_score;
  double rival_score;
  int seeds;  ///< of the side that has fewer
};
using Matches = std::vector<Match>;

std::string listed(Sentences names) {
  for (std::string& name : names) name = shortened(name, 40);
  if (names.size() == 1) return names[0];
  return fmt::format("{} and {}", fmt::join(names.begin(), names.end() - 1, ", "), names.back());
}

std::string trial_in_words(const search::Task& trial, const Study& study) {
  const Settings& settings = study.search->provenance.settings;
  const size_t points = std::min<size_t>(settings.search.control_points, trial.theta.size());
  std::string words =
      fmt::format("Its {} with control points {:.3g}.",
                  settings.search.is_in_log_snr() ? "log-SNR is the curve" : "β is the spline",
                  fmt::join(std::span(trial.theta).first(points), ", "));
  std::span<const double> rest = std::span(trial.theta).subspan(points);
  if (settings.searches_draw() && rest.size() >= 2) {
    words +=
        fmt::format(" Training draws its timesteps from Beta({:.3g}, {:.3g}).", rest[0], rest[1]);
    rest = rest.subspan(2);
  }
  if (settings.searches_weight() && !rest.empty())
    words += fmt::format(" The loss is weighted by sigmoid({:.3g} − log-SNR).", rest[0]);
  return words;
}

Sentences rivals_of(const Matches& matches) {
  Sentences names(matches.size());
  std::ranges::transform(matches, names.begin(), &Match::rival);
  return names;
}

const Match& hardest(const Matches& matches) {
  return *std::ranges::min_element(matches, {}, [](const Match& match) { return match.lead.by; });
}

Matches matches_in(const Contest& contest, std::string_view name) {
  Matches matches;
  const Contest::Entrant* own = contest.find(name);
  for (const Contest::Entrant& rival : contest.entrants) {
    if (!own || &rival == own) continue;
    matches.push_back({rival.name, lead_in(contest, *own, rival), own->summary().mean,
                       rival.summary().mean,
                       std::min(own->summary().count, rival.summary().count)});
  }
  return matches;
}

Matches matches_on_proxies(const Study& study) {
  Matches matches;
  for (const search::Standing& rival : search::standings(study.search->history)) {
    if (!rival.is_baseline() || rival.seeds == 0) continue;
    matches.push_back({short_name(rival.task.schedule), Lead::of(*study.best, rival),
                       study.best->mean, rival.mean, std::min(study.best->seeds, rival.seeds)});
  }
  return matches;
}

Sentences in_words(const std::string& score, std::string_view name, const Matches& matches) {
  if (matches.empty()) return {};
  Sentences sentences = {
      fmt::format("In {}, {} scores {}.", score, name, rounded(matches[0].own_score))};
  for (const auto& [rival, lead, own_score, rival_score, seeds] : matches) {
    const double percent = std::abs(gain(lead, own_score, rival_score));
    sentences.push_back(fmt::format(
        "That is {}{}{}.", lead.over(fmt::format("{}'s {}", rival, rounded(rival_score))),
        percent > 0 ? fmt::format(" ({:.{}f}%)", percent, percent < 10 ? 1 : 0) : "",
        lead.caveat()));
  }
  return sentences;
}

std::string headline_of(const Matches& matches, std::string_view where, bool has_better_trial) {
  if (const Match& match = hardest(matches); match.lead.by <= 0) {
    return fmt::format("{} the baselines {}: {} scores {} {}{}.",
                       has_better_trial ? "The searched schedule did not beat" : "Nothing beat",
                       where, listed({match.rival}),
                       match.lead.by == 0 ? "the same as" : "better than",
                       has_better_trial ? "it" : "the searched schedule",
                       match.lead.is_clear() ? "" : match.lead.caveat());
  }
  const std::string rivals = listed(rivals_of(matches));
  Matches unsure = matches;
  std::erase_if(unsure, [](const Match& match) { return match.lead.is_clear(); });
  if (unsure.empty()) return fmt::format("The searched schedule beats {} {}.", rivals, where);
  const bool on_one_seed = std::ranges::any_of(unsure, &Lead::is_on_one_seed, &Match::lead);
  return fmt::format("The searched schedule scores better than {} {}, but {}.", rivals, where,
                     on_one_seed ? "on one seed that may be luck"
                                 : fmt::format("its lead over {} is within the seeds' noise",
                                               listed(rivals_of(unsure))));
}

std::string certainty_of(const Matches& matches, std::string_view setting) {
  const int seeds = std::ranges::min_element(matches, {}, &Match::seeds)->seeds;
  if (seeds > 1) {
    return fmt::format(
        "This rests on {} seeds. A gap counts if it is over twice its standard "
        "error, which with few seeds is a rough bar.",
        seeds);
  }
  return fmt::format("Not at all: one seed cannot tell a gap from luck. Raise {} to find out.",
                     setting);
}

/// The transfer stage trains other trials at full size, and one of them may outdo everything.
Sentences better_trials(const Study& study, const Contest& contest) {
  const auto& transfer = study.results.transfer;
  if (!transfer || transfer->score != contest.yardstick.name || transfer->candidates.empty())
    return {};
  const auto& leader =
      *std::ranges::min_element(transfer->candidates, {}, &store::Candidate::target_score);
  if (leader.trial == study.best->task.trial ||
      !(leader.target_score < as_cost(contest.score, contest.entrants[0].summary().mean))) {
    return {};
  }
  return {
      fmt::format("Trial {} scored better than all of these in the transfer stage: {} after {} "
                  "steps. That is the best of {} tries, on one seed.",
                  leader.trial, rounded(as_cost(contest.score, leader.target_score)),
                  study.settings.transfer_steps(), transfer->candidates.size())};
}

Sentences dissenting_scores(const Study& study, const Matches& deciding) {
  Sentences sentences;
  for (const Contest& contest : study.contests) {
    Matches reversed = matches_in(contest, "best");
    std::erase_if(reversed, [&](const Match& match) {
      const auto first = std::ranges::find(deciding, match.rival, &Match::rival);
      return first == deciding.end() || first->lead.by * match.lead.by >= 0;
    });
    if (reversed.empty()) continue;
    sentences.push_back(fmt::format("In {}, the order against {} is the other way round.",
                                    contest.yardstick.name, listed(rivals_of(reversed))));
  }
  return sentences;
}

/// The baselines of the targets and of the search that are in none of the matches.
Sentences left_out(const Study& study, const Matches& matches) {
  Sentences names;
  for (const Schedule& schedule : study.schedules) {
    const auto is_its = [&](const Match& match) {
      return match.rival == schedule.name || match.rival == short_name(schedule.spec);
    };
    if (schedule.name != "best" && std::ranges::none_of(matches, is_its))
      names.push_back(schedule.name);
  }
  return names;
}

Sentences proxy_doubts(const Study& study) {
  const search::History& history = study.search->history;
  Sentences sentences;
  if (history.fresh_seeds.empty()) {
    sentences.emplace_back(
        "It was not scored again on fresh seeds, so being the lowest flatters it.");
  } else if (history.finalists.size() > 1) {
    sentences.emplace_back("Being picked among the finalists flatters it a little.");
  }
  if (study.objective().starts_with("paper")) {
    sentences.emplace_back(
        "The objective `paper` is each schedule's own loss, which rewards noisy "
        "schedules and says little about samples.");
  }
  return sentences;
}

void append(Sentences& sentences, const Sentences& more) {
  sentences.insert(sentences.end(), more.begin(), more.end());
}

Sentences proxy_findings(const Study& study, const Matches& matches) {
  Sentences sentences = in_words(
      fmt::format("the search's objective ({}; lower is better; not on the targets' scale)",
                  study.objective()),
      "best", matches);
  for (const search::Standing& standing : search::standings(study.search->history)) {
    if (standing.failures == 0) continue;
    sentences.push_back(fmt::format("On {} of the fresh seeds, {} failed.", standing.failures,
                                    report::label_of(standing, *study.best)));
  }
  append(sentences, report::failed_baselines(study.search->history));
  return sentences;
}

Verdict on_searched_schedule(const Study& study) {
  const auto contest = std::ranges::find_if(
      study.contests, [](const Contest& one) { return !matches_in(one, "best").empty(); });
  const bool targets_decide = contest != study.contests.end();
  const Matches proxies = matches_on_proxies(study);
  const Matches deciding = targets_decide ? matches_in(*contest, "best") : proxies;

  std::string headline =
      "The search chose a schedule, but no baseline has a score to compare it with.";
  Sentences full_size;
  Sentences certainty;
  if (targets_decide) {
    const Sentences trials = better_trials(study, *contest);
    headline = headline_of(deciding, "at full size", !trials.empty());
    full_size = in_words(contest->title(), "best", deciding);
    append(full_size, dissenting_scores(study, deciding));
    append(full_size, trials);
    certainty = {certainty_of(deciding, "target.seeds")};
  } else if (!deciding.empty()) {
    headline = headline_of(deciding, "on the proxies", false);
    full_size = {study.contests.empty() ? "There are no scores to compare yet."
                                        : "Targets have scores, but best has none beside them.",
                 "Proxies need not rank schedules as targets do."};
    certainty = {certainty_of(deciding, "search.repeats")};
    append(certainty, proxy_doubts(study));
  }
  if (const Sentences names = left_out(study, deciding); !deciding.empty() && !names.empty())
    headline += fmt::format(" It is not compared with {} there.", listed(names));
  if (study.results.transfer) {
    certainty.push_back("Do proxies predict targets? " +
                        report::correlations_in_words(*study.results.transfer)[0]);
  }
  const std::string origin =
      fmt::format("Of {} trials the search chose trial {}, here called best.",
                  study.search->history.trials.size(), study.best->task.trial);
  return {headline,
          {{"Schedule", {origin, trial_in_words(study.best->task, study)}},
           {"At full size", full_size},
           {"On the proxies", proxy_findings(study, proxies)},
           {"How sure", certainty}}};
}

Verdict without_searched_schedule(const Study& study) {
  Verdict verdict = {
      "There is no verdict yet: no search has finished, and no two schedules have scores."};
  const Contest* contest = study.contests.empty() ? nullptr : study.contests.data();
  if (contest && contest->entrants.size() > 1) {
    const std::string& leader = contest->entrants[0].name;
    const Matches matches = matches_in(*contest, leader);
    const Match& closest = hardest(matches);
    verdict = {fmt::format("Nothing was searched. At full size, {} leads: it scores {}{}.",
                           listed({leader}), closest.lead.over(listed({closest.rival})),
                           closest.lead.caveat()),
               {{"At full size", in_words(contest->title(), leader, matches)},
                {"How sure", {certainty_of(matches, "target.seeds")}}}};
  }
  if (!study.search) return verdict;

  const search::History& history = study.search->history;
  verdict.headline =
      fmt::format("There is no verdict yet: the search is unfinished, with {}.",
                  report::trial_counts(history, study.settings.search.trials, " and "));
  if (!history.finalists.empty() && search::has_all_trials(study.settings.search, history))
    verdict.headline += " Its finalists are not judged yet.";
  if (const search::Evaluation* lowest = history.lowest()) {
    verdict.findings.push_back(
        {"So far",
         {fmt::format(
              "Trial {} is lowest in {}, with {}. The lowest of many owes something to luck.",
              lowest->task.trial, study.objective(), rounded(lowest->outcome.score)),
          trial_in_words(lowest->task, study)}});
  }
  return verdict;
}

std::string cost_of(const Study& study) {
  const auto& stages = study.results.device_hours;
  if (stages.empty()) return "No job has recorded its time.";
  const auto hours_of = [&](std::string_view name) {
    const auto stage =
        std::ranges::find_if(stages, [&](const auto& row) { return row.first == name; });
    return stage == stages.end() ? 0 : stage->second;
  };
  std::string text = fmt::format("{} device-hours in all.", rounded(study.device_hours()));
  const double search = hours_of("search");
  const double target = hours_of("target");
  if (search > 0) text += fmt::format(" The search took {}.", rounded(search));
  if (target > 0) text += fmt::format(" Training the targets took {}.", rounded(target));
  return text;
}

}  // namespace

Lead lead_in(const Contest& contest, const Contest::Entrant& own, const Contest::Entrant& rival) {
  const auto standing = [&](const stats::Summary& summary) {
    return search::Standing{.mean = as_cost(contest.score, summary.mean),
                            .standard_error = summary.standard_error()};
  };
  return Lead::of(standing(own.summary()), standing(rival.summary()));
}

double gain(const Lead& lead, double own, double rival) {
  return own > 0 && rival > 0 ? 100 * lead.by / rival : NAN;
}

Verdict verdict_on(const Study& study) {
  Verdict verdict = study.best ? on_searched_schedule(study) : without_searched_schedule(study);
  verdict.findings.push_back({"Cost", {cost_of(study)}});
  Sentences unfinished;
  if (const auto stages = report::stages_to_run(study.results, study.settings); !stages.empty())
    unfinished.push_back(fmt::format("Stages still to run: {}.", fmt::join(stages, "; ")));
  if (study.is_running)
    unfinished.emplace_back("A job is running, and its time may not be counted yet.");
  verdict.findings.push_back({"Unfinished", unfinished});
  return verdict;
}

}  // namespace shape::page
