#include <numbers>

#include "page/sections.hpp"
#include "process/schedule.hpp"

namespace shape::page {
namespace {

/// `value` is given each of the first `count` timesteps that is drawn.
Points curve(const process::Ladder& ladder, int count, int most_points, const auto& value) {
  Points points;
  for (int i = 0, last = -1; i < most_points; ++i) {
    const double share = (1 - std::cos(std::numbers::pi * i / (most_points - 1))) / 2;
    const int timestep = static_cast<int>(std::lround(share * (count - 1)));
    if (std::exchange(last, timestep) != timestep)
      points.push_back({timestep / (ladder.size() - 1.0), value(timestep)});
  }
  return points;
}

std::vector<double> log_snr_derivatives(const process::Ladder& ladder) {
  std::vector<double> slopes(ladder.size() - 1);
  for (int i = 0; i < std::ssize(slopes); ++i)
    slopes[i] = (ladder.log_snr(i + 1) - ladder.log_snr(i)) * (ladder.size() - 1);
  return slopes;
}

}  // namespace

std::optional<process::Ladder> ladder_of(const std::string& spec, const Study& study) {
  try {
    return process::make_ladder(spec, study.settings.timesteps, study.settings.data.spectrum);
  } catch (const InputError&) {
    return std::nullopt;
  }
}

Points log_snr_curve(const process::Ladder& ladder, int most_points) {
  return curve(ladder, ladder.size(), most_points, [&](int i) { return ladder.log_snr(i); });
}

void add_schedules(Document& page, const Study& study) {
  if (study.schedules.empty()) return;
  page.section("Schedules");
  if (study.best) page.paragraph("best = " + study.best->task.schedule);
  const Scale time = {"time t, from clean to noise"};
  Chart betas = {"Noise added in each step", time, {"β", Scale::logarithmic}};
  Chart signal = {"Signal that is left", time, {"ᾱ"}};
  Chart log_snr = {"Log signal-to-noise ratio", time, {"log-SNR"}};
  Chart fall = {"How fast log-SNR falls", time, {"−d log-SNR / dt", Scale::logarithmic}};
  Sheet sheet = {{"schedule", "slope", "intercept", "R²", "derivative", "first", "last"}};
  for (const auto& [name, spec] : study.schedules) {
    const auto ladder = ladder_of(spec, study);
    if (!ladder) {
      page.paragraph(fmt::format("The schedule {} is unknown, and is not drawn.", name));
      continue;
    }
    const std::vector<double> slopes = log_snr_derivatives(*ladder);
    const auto draw = [&](Chart& chart, int count, const auto& value) {
      chart.series.push_back({Mark::line, page.pen(spec), curve(*ladder, count, 200, value), name});
    };
    draw(betas, ladder->size(), [&](int i) { return ladder->betas()[i]; });
    draw(signal, ladder->size(), [&](int i) { return ladder->alpha_bar(i); });
    draw(log_snr, ladder->size(), [&](int i) { return ladder->log_snr(i); });
    draw(fall, ladder->size() - 1, [&](int i) { return -slopes[i]; });
    const process::LogSnrFit fit = process::fit_log_snr(*ladder);
    sheet.push_back({name, fit.slope, fit.intercept, fit.r2, stats::summarise(slopes),
                     ladder->log_snr(0), ladder->terminal_log_snr()});
  }
  page.chart("beta", fmt::format("Over {} timesteps.", study.settings.timesteps), betas);
  page.chart("alpha-bar", "The product of 1 − β so far.", signal);
  page.chart("log-snr", "The logarithm of ᾱ / (1 − ᾱ).", log_snr);
  page.chart("log-snr-derivative", "Where it is low, training spends more of its time.", fall);
  page.table("schedules",
             "Log-SNR: its least-squares line, its derivative's mean ± deviation, and its ends.",
             sheet);
}

}  // namespace shape::page
