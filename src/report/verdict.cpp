#include "report/verdict.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "base/betas.hpp"
#include "report/report.hpp"
#include "report/table.hpp"

namespace shape::report {
namespace {

std::string compare(const search::Standing& best, const search::Standing& baseline) {
  const Lead lead = Lead::of(best, baseline);
  if (std::isnan(lead.by)) return "";
  return fmt::format("It scores {}{}.\n", lead.over(short_name(baseline.task.schedule)),
                     lead.caveat());
}

std::string as_lines(const std::vector<std::string>& sentences) {
  return sentences.empty() ? "" : fmt::format("{}\n", fmt::join(sentences, "\n"));
}

}  // namespace

Lead Lead::of(const search::Standing& own, const search::Standing& rival) {
  return {rival.mean - own.mean, std::hypot(own.standard_error, rival.standard_error)};
}

std::string Lead::over(std::string_view rival) const {
  if (by == 0) return fmt::format("the same as {}", rival);
  return fmt::format("{} than {} by {}", by > 0 ? "better" : "WORSE", rival, rounded(std::abs(by)));
}

std::string_view Lead::caveat() const {
  return by == 0            ? ""
         : is_on_one_seed() ? ", on one seed"
         : is_clear()       ? ", more than twice the standard error"
                            : ", which is within the seeds' noise";
}

std::string label_of(const search::Standing& standing, const search::Standing& best) {
  if (standing.is_baseline()) return short_name(standing.task.schedule);
  return fmt::format("trial {}{}", standing.task.trial,
                     standing.task.trial == best.task.trial ? " (best)" : "");
}

std::vector<std::string> failed_baselines(const search::History& history) {
  std::vector<std::string> sentences;
  for (const search::Evaluation& baseline : history.baselines) {
    if (baseline.state != search::State::failed) continue;
    sentences.push_back(fmt::format("It is NOT compared with {}, for which {}.",
                                    short_name(baseline.task.schedule), baseline.outcome.failure));
  }
  return sentences;
}

std::string trial_counts(const search::History& history, int trials, std::string_view last) {
  const auto count = [&](search::State state) {
    return std::ranges::count(history.trials, state, &search::Evaluation::state);
  };
  const auto pruned = count(search::State::pruned);
  return fmt::format("{} of {} trials done{}{}{} failed", count(search::State::done), trials,
                     pruned > 0 ? fmt::format(", {} pruned", pruned) : "", last,
                     count(search::State::failed));
}

std::string early_ending(const search::History& history) {
  const auto& [device_hours, patience] = history.ending;
  if (!device_hours && !patience) return "";
  return fmt::format(
      "The search ended after {} trials, {}.", history.trials.size(),
      patience ? fmt::format("as search.patience = {} in a row brought no lower score", *patience)
               : fmt::format("as more would not fit in search.device_hours = {}", *device_hours));
}

std::string target_score_name(const store::Transfer& transfer) {
  const bool inverted =
      transfer.score.starts_with("precision") || transfer.score.starts_with("recall");
  return (inverted ? "1 - " : "") + transfer.score;
}

std::vector<std::string> correlations_in_words(const store::Transfer& transfer) {
  std::vector<std::string> sentences;
  for (const auto& [name, found] : transfer.correlations()) {
    sentences.push_back(fmt::format(
        "Spearman's ρ of {} with {} is {}.", name, target_score_name(transfer),
        std::isnan(found.rho)
            ? "not defined"
            : fmt::format("{:+.2f} (95% interval {:+.2f} to {:+.2f}){}", found.rho, found.low,
                          found.high,
                          found.low <= 0 && found.high >= 0 ? ", which may be chance" : "")));
  }
  return sentences;
}

std::string verdict(const search::History& history, const SearchSettings& settings) {
  const auto best = search::best(history);
  if (!best) return "";
  Table table = {{"schedule", "score", "std. error", "seeds", ""}};
  std::string comparisons;
  for (const search::Standing& standing : search::standings(history)) {
    table.push_back({label_of(standing, *best), rounded(standing.mean),
                     rounded(standing.standard_error), std::to_string(standing.seeds),
                     standing.failures > 0 ? fmt::format("{} failed", standing.failures) : ""});
    if (standing.is_baseline()) comparisons += compare(*best, standing);
  }
  comparisons += as_lines(failed_baselines(history));
  if (const std::string why = early_ending(history); !why.empty()) comparisons += why + '\n';
  const std::string scores = settings.command.empty()
                                 ? fmt::format("The proxies' {} scores", settings.score_name())
                                 : "The command's scores";
  return fmt::format("{} {} (lower is better):\n{}\nbest = {}\n{}", scores,
                     history.fresh_seeds.empty() ? "as searched" : "on fresh seeds", aligned(table),
                     best->task.schedule, comparisons);
}

std::string transfer_verdict(const store::Transfer& transfer) {
  Table table = {{"trial", "proxy_score", target_score_name(transfer), "kappa", "common_kappa"}};
  for (const store::Candidate& candidate : transfer.candidates) {
    table.push_back(
        {std::to_string(candidate.trial), rounded(candidate.proxy_score),
         std::isinf(candidate.target_score) ? "diverged" : rounded(candidate.target_score),
         rounded(candidate.kappa), rounded(candidate.common_kappa)});
  }
  return fmt::format(
      "Trials of the search at target size, after {} steps, with kappa at halfway:\n{}{}",
      transfer.provenance.settings.transfer_steps(), aligned(table),
      as_lines(correlations_in_words(transfer)));
}

}  // namespace shape::report
