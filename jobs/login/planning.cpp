#include "commands.hpp"
#include "images/fetch.hpp"
#include "plan/inputs.hpp"
#include "plan/parts.hpp"
#include "store/compatibility.hpp"

namespace shape::login {
namespace {

struct Options {
  std::string name;
  std::string mirror;
  std::string run;
  Overrides overrides;
  bool as_toml = false;
} options;

std::string list_settings() {
  if (!options.as_toml) return settings_reference();
  const Settings stored = options.run.empty() ? Settings{} : store::Run(options.run).settings();
  return to_commented_toml(resolve(stored, options.overrides));
}

/// A line for each part: its name, and `search` if it must wait for that.
std::string list_parts() {
  const store::Run run(options.run.empty() ? jobs::kDefaultRun : options.run);
  const Settings settings = resolve(run.settings(), options.overrides);
  plan::check_settings(run, settings, plan::Stages::all());
  store::despite_writers([&] { store::require_compatible(run, {settings}); });
  plan::check_downloads(settings, plan::Stages::all());
  std::string text;
  for (const plan::Part& part : plan::parts_of(run, settings)) {
    text += fmt::format("{}{}\n", part.name, part.needs_search ? "\tsearch" : "");
  }
  return text;
}

}  // namespace

void add_planning(Commands& commands) {
  CLI::App& fetch = commands.add(
      "fetch", "Download a data set or a network into the cache",
      "shape fetch cifar10 --set cache=/scratch/cache", [] {
        return images::fetch(options.name, resolve({}, options.overrides).cache, options.mirror)
                   .string() +
               '\n';
      });
  fetch.add_option("NAME", options.name, "cifar10, cifar100, inception or dinov2")->required();
  fetch
      .add_option("--mirror", options.mirror, "Another address for the folder that holds the file")
      ->type_name("URL");
  jobs::add_setting_options(fetch, options.overrides);

  CLI::App& settings = commands.add("settings", "List every setting, as a Markdown table",
                                    "shape settings --toml > study.toml", list_settings);
  settings.add_flag("--toml", options.as_toml,
                    "As a settings file, with the values that a job would have");
  CLI::App& parts =
      commands.add("parts", "Check a study, and list the parts that jobs can do side by side",
                   "shape parts --config study.toml", list_parts);
  for (CLI::App* command : {&settings, &parts}) {
    command->add_option("--run", options.run, "The run whose stored settings come first")
        ->type_name("DIR");
    jobs::add_setting_options(*command, options.overrides);
  }
}

}  // namespace shape::login
