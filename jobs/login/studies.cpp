#include <fmt/ranges.h>

#include "commands.hpp"
#include "experiment/folder.hpp"
#include "experiment/table.hpp"
#include "experiment/tasks.hpp"

namespace shape::login {
namespace {

struct Options {
  std::string source;
  std::string run;
  Overrides overrides;
  bool as_csv = false;
  bool as_latex = false;
  bool as_toml = false;
  bool as_waves = false;
} options;

/// A line for each wave: its name, its parts' numbers, and the waves that it waits for.
std::string list_waves(const experiment::Study& study) {
  experiment::check_inputs(study);
  std::string text;
  for (const experiment::Wave& wave : experiment::waves_of(experiment::tasks_of(study))) {
    text += fmt::format("{}\t{}\t{}\n", wave.name, fmt::join(wave.tasks, ","),
                        fmt::join(wave.after, " "));
  }
  return text;
}

std::string show_study() {
  const experiment::Study study =
      experiment::read_study(options.source, options.run, options.overrides);
  if (options.as_toml) return to_toml(study);
  if (options.as_waves) return list_waves(study);
  experiment::require_compatible(study);
  const page::Sheet table = experiment::table_of(study);
  if (options.as_csv) return page::to_csv(table);
  return options.as_latex ? page::to_latex(table) : experiment::to_text(study, table);
}

}  // namespace

void add_studies(Commands& commands) {
  CLI::App& command = commands.add("study", "Show a study's table, as far as it has come",
                                   "shape study results/control-points --csv", show_study);
  command.add_option("STUDY", options.source, "The study's folder, or its file")->required();
  command.add_option("--run", options.run, "The folder of a study that is given by its file")
      ->type_name("DIR");
  jobs::add_setting_options(command, options.overrides);
  command.add_flag("--csv", options.as_csv, "The table as CSV, with every digit");
  command.add_flag("--latex", options.as_latex, "The table as LaTeX");
  command.add_flag("--toml", options.as_toml, "The study as one file, with every setting");
  command.add_flag("--waves", options.as_waves,
                   "Check it, and list the parts that run side by side");
}

}  // namespace shape::login
