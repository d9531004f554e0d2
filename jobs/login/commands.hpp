#pragma once

#include <functional>
#include <string>

#include "../command_line.hpp"
#include "store/run.hpp"

// The commands of `shape`, a file for each group.
namespace shape::login {

/// Returns what to print.
using Action = std::function<std::string()>;

class Commands {
 public:
  explicit Commands(CLI::App& app) : app_(app) {}

  /// `example` is a whole command line, for --help.
  CLI::App& add(const char* word, const char* help, const char* example, Action action) {
    return *app_.add_subcommand(word, help)
                ->footer(std::string("Example: ") + example)
                ->callback([this, action = std::move(action)] { chosen_ = action; });
  }

  const Action& chosen() const { return chosen_; }

 private:
  CLI::App& app_;
  Action chosen_;
};

void add_reading(Commands& commands);
void add_report(Commands& commands);
void add_exchange(Commands& commands);
void add_planning(Commands& commands);
void add_studies(Commands& commands);

}  // namespace shape::login
