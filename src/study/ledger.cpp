#include "study/ledger.hpp"

#include <fmt/chrono.h>

#include "base/log.hpp"

namespace shape::study {
namespace {
constexpr double kSecondsBetweenSaves = 30;
}

Ledger::Ledger(std::filesystem::path file, const store::Lease& lease,
               const store::Provenance& provenance, store::Cost job, std::string stage,
               Stopwatch since_start)
    : file_(std::move(file)), lease_(lease), provenance_(provenance), since_start_(since_start) {
  try {
    if (exists(file_)) costs_ = store::read_costs(file_);
  } catch (const store::Damaged& damage) {
    log::warn("{}. Device-hours are counted from now on", damage.what());
    rename(file_, std::filesystem::path(file_) += ".damaged");
  }
  job.stage = std::move(stage);
  job.started = fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr)));
  costs_.push_back(std::move(job));
}

Ledger::~Ledger() {
  try {
    if (since_saved_) save();
  } catch (const std::exception& error) {
    log::warn("the stage's last device-hours were not recorded: {}", error.what());
  }
}

void Ledger::note_write() {
  if (!since_saved_ || since_saved_->seconds() >= kSecondsBetweenSaves) save();
}

void Ledger::save() {
  lease_.require_held();
  costs_.back().device_hours = costs_.back().ranks * since_start_.seconds() / 3600;
  store::write_costs(file_, provenance_, costs_);
  since_saved_.emplace();
}

}  // namespace shape::study
