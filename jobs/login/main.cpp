#include "commands.hpp"

int main(int argc, char** argv) {
  using namespace shape;
  CLI::App app(
      "Reads, reports and exports SHAPE's runs. It is safe on a run that is being written.");
  app.require_subcommand(1);
  login::Commands commands(app);
  for (const auto add : {login::add_reading, login::add_report, login::add_exchange,
                         login::add_planning, login::add_studies})
    add(commands);

  // CLI11 would only say that a command is required.
  app.preparse_callback([&](size_t) {
    std::vector<std::string> words;
    for (const CLI::App* known : app.get_subcommands({})) words.push_back(known->get_name());
    if (argc < 2 || argv[1][0] == '-' || std::ranges::count(words, argv[1]) > 0) return;
    throw CLI::ValidationError(
        fmt::format("unknown command '{}'; the nearest is '{}'", argv[1], nearest(argv[1], words)));
  });
  if (const auto exit_status = jobs::parse(app, argc, argv)) return *exit_status;
  try {
    fmt::print("{}", commands.chosen()());
    return 0;
  } catch (...) {
    return report_current_exception();
  }
}
