#include "page/sections.hpp"
#include "page/verdict.hpp"

namespace shape::page {
namespace {

using AtStep = report::Results::AtStep;

stats::Summary kappa_of(const Study& study, const std::string& name,
                        report::Figures AtStep::* loss) {
  if (study.results.hessian.empty()) return {};
  for (const report::Figures::Row& row : (study.results.hessian.begin()->second.*loss).rows()) {
    if (row.key == "kappa") return row.summary(name);
  }
  return {};
}

Sheet main_results(const Study& study, const Contest& contest) {
  Sheet sheet = {
      {"schedule", contest.yardstick.name, "seeds", "kappa", "common_kappa", "log-SNR R²"}};
  for (const Contest::Entrant& entrant : contest.entrants) {
    if (entrant.name != "best") sheet[0].emplace_back(fmt::format("% gain on {}", entrant.name));
  }
  for (const Contest::Entrant& entrant : contest.entrants) {
    const auto ladder = ladder_of(entrant.spec, study);
    const stats::Summary score = entrant.summary();
    sheet.push_back({entrant.name, score, score.count, kappa_of(study, entrant.name, &AtStep::own),
                     kappa_of(study, entrant.name, &AtStep::common),
                     ladder ? process::fit_log_snr(*ladder).r2 : NAN});
    for (const Contest::Entrant& rival : contest.entrants) {
      if (rival.name == "best") continue;
      const double percent =
          gain(lead_in(contest, entrant, rival), score.mean, rival.summary().mean);
      sheet.back().emplace_back(&rival == &entrant ? NAN : percent);
    }
  }
  return sheet;
}

Sheet scores_by_seed(const Study& study) {
  const std::vector<uint32_t> seeds = study.settings.seeds_of_targets();
  Sheet sheet = {{"score", "schedule"}};
  for (const uint32_t seed : seeds) sheet[0].emplace_back(fmt::format("seed {}", seed));
  sheet[0].emplace_back("mean");
  for (const Contest& contest : study.contests) {
    for (const Contest::Entrant& entrant : contest.entrants) {
      sheet.push_back({contest.yardstick.name, entrant.name});
      for (const uint32_t seed : seeds)
        sheet.back().emplace_back(entrant.by_seed.contains(seed) ? entrant.by_seed.at(seed) : NAN);
      sheet.back().emplace_back(entrant.summary());
    }
  }
  return sheet;
}

}  // namespace

void add_scores(Document& page, const Study& study) {
  if (study.results.scores.empty() && study.results.outside.empty()) return;
  page.section("Scores");
  const Settings& settings = study.settings;
  if (!study.contests.empty()) {
    page.table(
        "results",
        fmt::format(
            "The targets after {} steps, by {}; ± is over seeds, and for kappa over batches too.",
            settings.target.training.steps, study.contests[0].title()),
        main_results(study, study.contests[0]));
  }
  for (const Contest& contest : study.contests) {
    Chart chart = {fmt::format("{} by seed", contest.yardstick.name), {contest.title()}};
    for (const auto& entrant : contest.entrants)
      add_seeds_row(chart, entrant.name, page.pen(entrant.spec), entrant.scores());
    page.chart(fmt::format("seeds-{}", name_of(contest.score)),
               "A ring for each seed, and a dot for their mean.", chart);
  }
  page.table("scores",
             fmt::format("Every score of {}; ± is the deviation over seeds. Lower "
                         "is better, but for precision and recall.",
                         report::describe_sampling(study.results, settings)),
             to_sheet(study.results.scores));
  page.table("seeds", "Each seed, against the training images.", scores_by_seed(study),
             Document::folded);
  for (const auto& [count, figures] : study.results.outside) {
    page.table(
        fmt::format("images-{}", count),
        fmt::format("Scores of {} images made elsewhere. They compare only with as many samples.",
                    count),
        to_sheet(figures));
  }
}

void add_samples(Document& page, const Study& study) {
  if (study.pictures.empty()) return;
  page.section("Samples");
  for (int number = 0; const auto& [title, file, png, is_preview] : study.pictures) {
    if (png.empty()) {
      page.paragraph(fmt::format("The picture of {} is too large for this page: see {}.", title,
                                 file.string()));
      continue;
    }
    page.figure(fmt::format("samples-{}", ++number),
                is_preview ? "A preview from the end of training." : "The first samples drawn.",
                picture_as_svg(title, png));
  }
}

}  // namespace shape::page
