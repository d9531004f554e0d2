#pragma once

#include "experiment/study.hpp"
#include "page/sheet.hpp"

// A study's folder: study.toml, a run for each variant in runs/, and the table.
namespace shape::experiment {

std::filesystem::path runs_folder(const std::filesystem::path& study);

/// Throws InputError unless `study` is a study's folder.
std::filesystem::path kept_file(const std::filesystem::path& study);

/// Keeps the study in its folder, for reading and resuming. The table of an earlier form goes.
void save(const Study& study);
void save(const Study& study, const page::Sheet& table);

/// Throws InputError if the folder holds something else, or results of other settings.
void require_compatible(const Study& study);

/// The same, and for whatever else is wrong that needs no images or devices to tell.
void check_inputs(const Study& study);

/// The study's other runs, then the runs and the studies' runs in the same parent folder.
std::vector<store::Run> neighbours(const Study& study, const Variant& variant);

}  // namespace shape::experiment
