#include "experiment/folder.hpp"

#include <algorithm>

#include "base/files.hpp"
#include "plan/inputs.hpp"
#include "store/compatibility.hpp"

namespace shape::experiment {
namespace fs = std::filesystem;
namespace {

constexpr std::string_view kKeptFile = "study.toml";
constexpr std::string_view kCsvFile = "table.csv";
constexpr std::string_view kLatexFile = "table.tex";
constexpr std::string_view kHeading = "# Kept by shape_mpi, which rewrites this file.\n";

/// Other people's folders may be closed to us.
bool is_run(const fs::path& folder) {
  std::error_code closed;
  return fs::exists(folder / "settings.toml", closed);
}

std::vector<fs::path> entries_of(const fs::path& folder) {
  std::error_code closed;
  std::vector<fs::path> entries(fs::directory_iterator(folder, closed), {});
  std::ranges::sort(entries);
  return entries;
}

}  // namespace

fs::path runs_folder(const fs::path& study) { return study / "runs"; }

fs::path kept_file(const fs::path& study) {
  if (fs::exists(study / kKeptFile)) return study / kKeptFile;
  if (fs::exists(study / "logs") && !is_run(study)) {
    throw InputError(
        "no job has begun to write {}. They are still in the queue, or their logs in {} say why "
        "not",
        study.string(), (study / "logs").string());
  }
  throw InputError("{} is not a study's folder: it has no {}", study.string(), kKeptFile);
}

void save(const Study& study) {
  const fs::path file = study.folder / kKeptFile;
  const std::string text = std::string(kHeading) + to_toml(study);
  if (fs::exists(file) && read_file(file) == text) return;
  if (fs::exists(file)) {
    for (const std::string_view table : {kCsvFile, kLatexFile}) fs::remove(study.folder / table);
  }
  publish_bytes(file, text);
}

void save(const Study& study, const page::Sheet& table) {
  publish_bytes(study.folder / kCsvFile, page::to_csv(table));
  publish_bytes(study.folder / kLatexFile, page::to_latex(table));
}

void require_compatible(const Study& study) {
  if (is_run(study.folder)) {
    throw InputError("{} is a run, but a study needs a folder of its own. Use another --run",
                     study.folder.string());
  }
  const fs::path file = study.folder / kKeptFile;
  if (fs::exists(file) && !read_file(file).starts_with(kHeading)) {
    throw InputError(
        "{} was not written by SHAPE, which needs that name for its own copy. Use another --run, "
        "or rename the file",
        file.string());
  }
  for (const Variant& variant : study.variants) {
    in_variant(variant.label, [&] {
      store::despite_writers([&] { store::require_compatible(variant.run, {variant.settings}); });
    });
  }
}

void check_inputs(const Study& study) {
  require_compatible(study);
  for (const Variant& variant : study.variants) {
    in_variant(variant.label, [&] {
      plan::check_settings(variant.run, variant.settings, variant.stages);
      plan::check_downloads(variant.settings, variant.stages);
    });
  }
}

std::vector<store::Run> neighbours(const Study& study, const Variant& variant) {
  const fs::path own = fs::canonical(study.folder);
  std::vector<fs::path> folders = entries_of(runs_folder(own));
  std::erase(folders, runs_folder(own) / variant.run.path().filename());
  for (const fs::path& sibling : entries_of(own.parent_path())) {
    if (sibling == own) continue;
    folders.push_back(sibling);
    std::ranges::copy(entries_of(runs_folder(sibling)), std::back_inserter(folders));
  }
  std::vector<store::Run> runs;
  for (const fs::path& folder : folders) {
    if (is_run(folder)) runs.emplace_back(folder);
  }
  return runs;
}

}  // namespace shape::experiment
