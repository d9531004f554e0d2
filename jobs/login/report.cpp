#include "commands.hpp"
#include "page/page.hpp"

namespace shape::login {
namespace {

struct Options {
  std::vector<std::string> runs;
  std::string out;
} options;

std::string write_report() {
  std::vector<store::Run> runs;
  runs.reserve(options.runs.size());
  for (const std::string& path : options.runs) runs.push_back(store::Run::existing(path));
  return page::write_report(runs, options.out.empty() ? options.runs[0] : options.out).string() +
         '\n';
}

}  // namespace

void add_report(Commands& commands) {
  CLI::App& command = commands.add(
      "report", "Write a page with the verdict, figures and tables, and print its path",
      "shape report results/default results/other --out comparison", write_report);
  command.add_option("RUN", options.runs, "The run's folder, or several to compare")->required();
  command.add_option("--out", options.out,
                     "The folder for report.html and report/, instead of the first RUN");
}

}  // namespace shape::login
