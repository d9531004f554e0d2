#pragma once

#include <filesystem>
#include <span>

#include "store/run.hpp"

namespace shape::page {

/// Writes `folder`/report.html, and its figures and tables into `folder`/report. Several runs are
/// compared. Returns the page's path.
std::filesystem::path write_report(std::span<const store::Run> runs,
                                   const std::filesystem::path& folder);

}  // namespace shape::page
