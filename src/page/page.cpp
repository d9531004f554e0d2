#include "page/page.hpp"

#include <sstream>

#include "base/files.hpp"
#include "page/sections.hpp"
#include "page/verdict.hpp"

namespace shape::page {
namespace fs = std::filesystem;
namespace {

Document compose(std::span<const Study> studies) {
  Document page;
  // The searched schedules choose their colours first.
  for (const Study& study : studies) {
    if (!study.schedules.empty()) page.pen(study.schedules[0].spec);
  }
  if (studies.size() > 1) add_comparison(page, studies);
  for (const Study& study : studies) {
    if (studies.size() > 1) page.begin_run(study.name);
    page.verdict(verdict_on(study));
    for (const auto add : {add_scores, add_samples, add_schedules, add_search, add_surrogate,
                           add_transfer, add_training, add_hessians, add_cost, add_settings}) {
      add(page, study);
    }
  }
  return page;
}

/// An earlier report's files may be stale, and go. A list of them spares the user's own.
void replace_files(const fs::path& folder, const std::map<std::string, std::string>& files) {
  const fs::path list = folder / ".files";
  std::istringstream earlier(exists(list) ? read_file(list) : "");
  for (std::string name; std::getline(earlier, name);) {
    const fs::path file = folder / fs::path(name).filename();
    if (!files.contains(name) && is_regular_file(file)) fs::remove(file);
  }
  std::string names;
  for (const auto& [name, bytes] : files) names += name + '\n';
  publish_bytes(list, names);
  for (const auto& [name, bytes] : files) publish_bytes(folder / name, bytes);
}

}  // namespace

fs::path write_report(std::span<const store::Run> runs, const fs::path& folder) {
  std::vector<Study> studies;
  studies.reserve(runs.size());
  for (const store::Run& run : runs)
    studies.push_back(store::despite_writers([&] { return Study(run); }));
  const Document page = compose(studies);

  std::error_code failure;
  if (fs::create_directories(folder / "report", failure); failure) {
    throw InputError("cannot create {}: {}. Choose another folder with --out",
                     (folder / "report").string(), failure.message());
  }
  replace_files(folder / "report", page.files());
  const std::string subject =
      runs.size() > 1 ? fmt::format("{} runs", runs.size()) : studies[0].name;
  publish_bytes(folder / "report.html", page.html("SHAPE report on " + subject));
  return folder / "report.html";
}

}  // namespace shape::page
