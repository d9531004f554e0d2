#include <unistd.h>

#include <thread>

#include "commands.hpp"
#include "report/report.hpp"

namespace shape::login {
namespace {

struct Options {
  std::string spec;
  std::string run;
  bool for_programs = false;
  bool watch = false;
} options;

std::string show_status(const store::Run& run, bool as_json) {
  if (!options.watch) return report::status(run, as_json);
  const char* clear_screen = isatty(STDOUT_FILENO) != 0 ? "\033[H\033[2J" : "";
  for (std::string shown; true; std::this_thread::sleep_for(std::chrono::seconds(2))) {
    const std::string now = store::despite_writers([&] { return report::status(run, as_json); });
    if (std::exchange(shown, now) != now) fmt::print("{}{}\n", clear_screen, now);
    std::fflush(stdout);
  }
}

CLI::App& add_view(Commands& commands, const char* word, const char* help, const char* example,
                   std::string (*view)(const store::Run&, bool)) {
  CLI::App& command = commands.add(word, help, example, [view] {
    return store::despite_writers(
        [&] { return view(store::Run::existing(options.run), options.for_programs); });
  });
  command.add_option("RUN", options.run, "The run's folder")->required();
  return command;
}

}  // namespace

void add_reading(Commands& commands) {
  CLI::App& status =
      add_view(commands, "status", "Show a run's progress, best schedule and time left",
               "shape status results/default --watch", show_status);
  status.add_flag("--json", options.for_programs, "As JSON");
  status.add_flag("--watch", options.watch, "Show it again whenever it changes, until Ctrl-C");
  add_view(commands, "results", "Show the targets' scores, spectra, transfer and cost",
           "shape results results/default", report::results)
      .add_flag("--json", options.for_programs, "As JSON");
  add_view(commands, "trials", "List a search's trials",
           "shape trials results/default --csv > trials.csv", report::trials)
      .add_flag("--csv", options.for_programs, "As CSV, with every digit");
  add_view(commands, "jobs", "List the jobs that worked on a run, with their hardware and software",
           "shape jobs results/default", report::jobs)
      .add_flag("--json", options.for_programs, "As JSON");

  CLI::App& schedule = commands.add(
      "schedule", "Describe a schedule", "shape schedule best --run results/default --json", [] {
        const auto run =
            options.run.empty() ? std::nullopt : std::optional(store::Run::existing(options.run));
        return report::schedule(options.spec, run, options.for_programs);
      });
  schedule
      .add_option("SPEC", options.spec,
                  "linear, cosine, spline:1e-4,1e-3,..., a .json or .npy file, or best")
      ->required();
  schedule.add_option("--run", options.run, "The run whose best, or number of timesteps, is meant");
  schedule.add_flag("--json", options.for_programs, "Every timestep, as JSON");
}

}  // namespace shape::login
