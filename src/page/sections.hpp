#pragma once

#include "page/document.hpp"
#include "page/study.hpp"
#include "process/ladder.hpp"

// The parts of a page. Each adds nothing if the run has nothing for it yet.
namespace shape::page {

void add_scores(Document& page, const Study& study);
void add_samples(Document& page, const Study& study);
void add_schedules(Document& page, const Study& study);
void add_search(Document& page, const Study& study);
void add_surrogate(Document& page, const Study& study);
void add_transfer(Document& page, const Study& study);
void add_training(Document& page, const Study& study);
void add_hessians(Document& page, const Study& study);
void add_cost(Document& page, const Study& study);
void add_settings(Document& page, const Study& study);

/// With its own verdict.
void add_comparison(Document& page, std::span<const Study> studies);

/// Empty for a schedule that this release does not know.
std::optional<process::Ladder> ladder_of(const std::string& spec, const Study& study);
/// Against time in [0, 1], in at most `most_points` that crowd towards the steep ends.
Points log_snr_curve(const process::Ladder& ladder, int most_points = 200);

/// Keys and values, as settings.toml has them.
std::vector<std::pair<std::string, std::string>> listed_settings(const Settings& settings);

}  // namespace shape::page
