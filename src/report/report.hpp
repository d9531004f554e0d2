#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "search/history.hpp"
#include "store/run.hpp"

// What the login program prints: as text for people, or as JSON or CSV for programs.
namespace shape::report {

/// `best` needs the `run` that it belongs to, which also gives the number of timesteps.
std::string schedule(std::string_view spec, const std::optional<store::Run>& run, bool as_json);

std::string status(const store::Run& run, bool as_json);

/// Scores, training dynamics, Hessian spectra, transfer and cost.
std::string results(const store::Run& run, bool as_json);

std::string trials(const store::Run& run, bool as_csv);

/// Where and with what each stage was computed.
std::string jobs(const store::Run& run, bool as_json);

/// The finalists and baselines of a finished search, and what they say in plain words.
std::string verdict(const search::History& history, const SearchSettings& settings);

std::string transfer_verdict(const store::Transfer& transfer);

}  // namespace shape::report
