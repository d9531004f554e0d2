#include "process/schedule.hpp"

#include <nlohmann/json.hpp>

#include "report/report.hpp"
#include "report/table.hpp"

namespace shape::report {
namespace {

std::string to_json(const std::string& spec, const process::Ladder& ladder) {
  const process::LogSnrFit fit = process::fit_log_snr(ladder);
  nlohmann::json json = {
      {"schedule", spec}, {"slope", fit.slope}, {"intercept", fit.intercept}, {"r2", fit.r2}};
  for (int i = 0; i < ladder.size(); ++i) {
    json["betas"].push_back(ladder.betas()[i]);
    json["alphas_cumprod"].push_back(ladder.alpha_bar(i));
    json["log_snr"].push_back(ladder.log_snr(i));
  }
  return json.dump() + '\n';
}

std::string to_text(const std::string& spec, const process::Ladder& ladder) {
  Table table = {{"timestep", "beta", "alpha_bar", "log_snr", "sigma"}};
  const int intervals = std::min(10, ladder.size() - 1);
  for (int row = 0; row <= intervals; ++row) {
    const int i = std::min(row * ladder.size() / intervals, ladder.size() - 1);
    table.push_back({std::to_string(i), rounded(ladder.betas()[i]), rounded(ladder.alpha_bar(i)),
                     rounded(ladder.log_snr(i)), rounded(ladder.sigma(i))});
  }
  const process::LogSnrFit fit = process::fit_log_snr(ladder);
  const bool reaches_noise = ladder.terminal_log_snr() <= process::kMaxTerminalLogSnrWithoutData;
  return fmt::format(
      "{}\n\n{}\nLog-SNR against time in [0, 1]: slope {:.2f}, intercept {:.2f}, R² {:.3f}.\n"
      "It ends at log-SNR {:.2f}, which {} noise for images like CIFAR-10's (at most {}).\n",
      spec, aligned(table), fit.slope, fit.intercept, fit.r2, ladder.terminal_log_snr(),
      reaches_noise ? "reaches" : "stops short of", process::kMaxTerminalLogSnrWithoutData);
}

}  // namespace

std::string schedule(std::string_view spec, const std::optional<store::Run>& run, bool as_json) {
  const Settings settings = run ? run->settings() : Settings{};
  std::string resolved(spec);
  if (names_best(spec)) {
    const auto best = run ? run->best_schedule(settings) : std::nullopt;
    if (!best) throw InputError("schedule 'best' needs a --run whose search has finished");
    resolved = *best + split_spec(spec).additions;
  }
  const Settings own = with_method(settings, resolved);
  const auto [ladder, kind] = process::make_schedule(resolved, own.timesteps, own.data.spectrum);
  if (as_json) return to_json(resolved, ladder);
  const std::string& other = own.diffusion.ladder;
  if (other.empty() && kind != process::Schedule::Kind::density) return to_text(resolved, ladder);
  return fmt::format("{}These are the levels that training draws. Sampling is on {}.\n",
                     to_text(resolved, ladder),
                     other.empty() ? process::kLadderOfDensities : other);
}

}  // namespace shape::report
