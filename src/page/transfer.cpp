#include "page/sections.hpp"
#include "report/verdict.hpp"

namespace shape::page {

void add_transfer(Document& page, const Study& study) {
  if (!study.results.transfer) return;
  const store::Transfer& transfer = *study.results.transfer;
  const std::string score = report::target_score_name(transfer);
  const std::vector<std::string> sentences = report::correlations_in_words(transfer);
  page.section("Proxy against target");
  page.paragraph(fmt::format(
      "{} trials were trained again at target size, for {} steps on one seed. Any "
      "that diverged rank last, and are not drawn. Only the order of the two scores compares.",
      transfer.candidates.size(), study.settings.transfer_steps()));

  auto scatter = [&, place = 0](const char* name, const char* title, const std::string& axis,
                                double store::Candidate::* figure) mutable {
    Chart chart = {title, {}, {}, {{Mark::dots, {}, {}, "trials"}}};
    for (const store::Candidate& candidate : transfer.candidates) {
      if (std::isinf(candidate.target_score)) continue;
      const Point point = {candidate.*figure, candidate.target_score};
      chart.series[0].points.push_back(point);
      if (study.best && candidate.trial == study.best->task.trial)
        chart.series.push_back({Mark::dots, page.pen(candidate.schedule), {point}, "best"});
    }
    chart.x = scale_for(axis, chart.series, &Point::x);
    chart.y = scale_for("target's " + score, chart.series, &Point::y);
    page.chart(name, sentences.at(place++), chart);
  };
  scatter("transfer", "Do proxies predict targets?", "proxy's " + study.objective(),
          &store::Candidate::proxy_score);
  scatter("transfer-kappa", "Does curvature predict them?", "kappa of the schedule's own loss",
          &store::Candidate::kappa);
  scatter("transfer-common-kappa", "Does curvature of the common loss?", "kappa of the common loss",
          &store::Candidate::common_kappa);

  Sheet sheet = {{"trial", "proxy_score", score, "kappa", "common_kappa"}};
  for (const store::Candidate& c : transfer.candidates) {
    sheet.push_back({c.trial, c.proxy_score,
                     std::isinf(c.target_score) ? Cell("diverged") : c.target_score, c.kappa,
                     c.common_kappa});
  }
  page.table("transfer", "The trials at target size, with kappa at halfway.", sheet);
  sheet = {{"figure", "ρ", "low", "high", "trials"}};
  for (const auto& [name, c] : transfer.correlations())
    sheet.push_back({name, c.rho, c.low, c.high, c.count});
  page.table("correlations", fmt::format("Spearman's ρ with {}, and its 95% interval.", score),
             sheet);
}

}  // namespace shape::page
