#pragma once

#include <optional>

#include <CLI/CLI.hpp>

#include "base/log.hpp"
#include "base/settings.hpp"

// What the two programs' command lines share.
namespace shape::jobs {

inline constexpr const char* kDefaultRun = "results/default";

inline void add_setting_options(CLI::App& app, Overrides& overrides) {
  app.add_option("--config", overrides.files, "A TOML file of settings; later ones win")
      ->type_name("FILE")
      ->allow_extra_args(false);
  // One by one, or CLI11 would take a TOML list for its own list syntax.
  app.add_option_function<std::string>(
         "--set", [&](const std::string& text) { overrides.assignments.push_back(text); },
         "One setting, over all files; `shape settings` lists them")
      ->type_name("KEY=VALUE")
      ->trigger_on_parse();
}

/// The exit status, if the program has nothing more to do.
inline std::optional<int> parse(CLI::App& app, int argc, char** argv) {
  app.set_version_flag("--version", SHAPE_VERSION);
  try {
    app.parse(argc, argv);
    return std::nullopt;
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    log::error("{} (see --help)", error.what());
    return 2;
  }
}

}  // namespace shape::jobs
