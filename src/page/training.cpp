#include <algorithm>

#include <fmt/ranges.h>

#include "page/sections.hpp"

namespace shape::page {
namespace {

/// A skipped step has neither a loss nor a norm.
Ribbon thinned(std::span<const StepRecord> curve, float StepRecord::* figure) {
  std::vector<double> values(curve.size());
  std::ranges::transform(curve, values.begin(), [&](const StepRecord& step) {
    return std::isfinite(step.gradient_norm) ? step.*figure : NAN;
  });
  return Ribbon::thinned(values);
}

using Loss = std::vector<Spectrum> store::Curvature::*;

/// For each rank, the magnitudes in every batch and seed of a schedule.
std::vector<std::vector<double>> magnitudes(const Study& study, const std::string& spec, int step,
                                            Loss loss) {
  std::vector<std::vector<double>> by_rank;
  for (const report::Model& model : study.results.models) {
    if (model.subject.schedule != spec || !model.curvatures.contains(step)) continue;
    for (const Spectrum& spectrum : model.curvatures.at(step).*loss) {
      by_rank.resize(std::max(by_rank.size(), spectrum.eigenvalues.size()));
      for (size_t i = 0; i < spectrum.eigenvalues.size(); ++i)
        by_rank[i].push_back(std::abs(spectrum.eigenvalues[i]));
    }
  }
  return by_rank;
}

/// Returns the table of the same.
Sheet add_spectra(Document& page, const Study& study, int step, Loss loss, std::string_view which) {
  Chart chart = {fmt::format("Spectrum at step {1}: {0} loss", which, step),
                 {"rank", Scale::whole},
                 {"|λ|", Scale::logarithmic}};
  Sheet sheet = {{"rank"}};
  for (const auto& [name, spec] : study.schedules) {
    const auto by_rank = magnitudes(study, spec, step, loss);
    if (by_rank.empty()) continue;
    Ribbon ribbon;
    sheet[0].emplace_back(name);
    for (int rank = 1; rank <= std::ssize(by_rank); ++rank) {
      ribbon.add(rank, by_rank[rank - 1]);
      if (rank == std::ssize(sheet)) sheet.push_back({rank});
      sheet[rank].emplace_back(stats::summarise(by_rank[rank - 1]));
    }
    ribbon.draw_on(chart, page.pen(spec), name);
  }
  page.chart(fmt::format("spectrum-{}-{}", which, step),
             "The mean and the range over batches and seeds.", chart);
  return sheet;
}

}  // namespace

void add_training(Document& page, const Study& study) {
  const Scale steps = {"step", Scale::whole};
  Chart denoising = {"Validation error", steps, {"denoising error", Scale::logarithmic}};
  Chart loss = {"Training loss", steps, {"loss", Scale::logarithmic}};
  Chart norms = {"Gradient norm", steps, {"norm before clipping", Scale::logarithmic}};
  std::vector<std::string> notes;
  for (const report::Model& model : study.results.models) {
    const std::vector<StepRecord>& curve = model.metrics.curve;
    if (curve.empty()) continue;
    const Pen pen = page.pen(model.subject.schedule);
    denoising.series.push_back({Mark::line, pen, {}, model.name()});
    for (const auto [step, error] : model.metrics.validations)
      denoising.series.back().points.push_back({double(step), error});
    thinned(curve, &StepRecord::loss).draw_on(loss, pen, model.name());
    thinned(curve, &StepRecord::gradient_norm).draw_on(norms, pen, model.name());

    if (!model.is_trained) {
      notes.push_back(fmt::format("Unfinished: {} is at step {} of {}.", model.subject.name,
                                  curve.size(), model.subject.steps));
    }
    const auto skipped = std::ranges::count_if(
        curve, [](const StepRecord& step) { return !std::isfinite(step.gradient_norm); });
    if (skipped > 0) {
      notes.push_back(
          fmt::format("Not drawn: {} of the steps of {}, whose gradient was not finite.", skipped,
                      model.subject.name));
    }
  }
  if (loss.series.empty()) return;
  page.section("Training");
  if (!notes.empty()) page.paragraph(fmt::to_string(fmt::join(notes, " ")));
  page.chart("denoising", "The same yardstick for every schedule, with a line for each seed.",
             denoising);
  page.chart("loss", "Each schedule has its own loss, so their heights do not compare.", loss);
  page.chart(
      "gradient-norm",
      "Lines are local means. Bands reach the lowest and highest step, so every spike shows.",
      norms);
  page.table("training",
             "Finished models; ± is the deviation over seeds. A spike is 3 times the local median.",
             to_sheet(study.results.training));
}

void add_hessians(Document& page, const Study& study) {
  if (study.results.hessian.empty()) return;
  page.section("Hessian");
  page.paragraph(
      "Kappa is |λ| of the first eigenvalue over that of the last one shown. Each "
      "schedule has its own loss, so only the common loss compares across them.");
  for (const auto& [step, at] : study.results.hessian) {
    if (at.unconverged > 0)
      page.paragraph(
          fmt::format("{} of the spectra at step {} did NOT converge.", at.unconverged, step));
    const Sheet own = add_spectra(page, study, step, &store::Curvature::own, "own");
    const Sheet common = add_spectra(page, study, step, &store::Curvature::common, "common");
    const auto add_tables = [&](std::string_view which, const report::Figures& figures,
                                const Sheet& eigenvalues, std::string_view note) {
      page.table(fmt::format("hessian-{}-{}", which, step),
                 fmt::format("Step {1}, {0} loss: mean ± deviation over batches and seeds.{2}",
                             which, step, note),
                 to_sheet(figures));
      page.table(fmt::format("spectrum-{}-{}", which, step),
                 fmt::format("Step {}, {} loss: each |λ|.", step, which), eigenvalues,
                 Document::folded);
    };
    add_tables(
        "own", at.own, own,
        at.share_is_vague
            ? " The negative share says little: it may lie anywhere from its low to its high."
            : "");
    add_tables("common", at.common, common, "");
  }
}

}  // namespace shape::page
