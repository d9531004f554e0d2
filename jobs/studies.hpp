#pragma once

#include "experiment/study.hpp"
#include "study/estimate.hpp"

// Running the files of configs/studies. All ranks make each call.
namespace shape::jobs {

/// As rank 0 reads it, with all that can be checked without images or devices.
experiment::Study read_study(cluster::World& world, const std::string& source,
                             const study::Request& request);

/// For a run with exactly the variant's settings and stages.
study::Request request_for(const experiment::Variant& variant);

/// Throws InputError if any variant's job would.
void check_variants(cluster::World& world, const experiment::Study& whole);

/// What each stage needs over the whole study, with shared work counted once.
std::vector<study::Estimate> price(cluster::World& world, const experiment::Study& whole);

/// Does both, and tries the devices, without writing anything.
void check(cluster::World& world, const experiment::Study& whole);

/// Runs each variant in turn, and writes and prints the table.
void run_study(cluster::World& world, const experiment::Study& whole);

/// `part` is the number of a task, or `array` for this job's index in its SLURM array.
void run_part(cluster::World& world, const experiment::Study& whole, std::string part);

}  // namespace shape::jobs
