#include <cmath>
#include <sstream>

#include "base/betas.hpp"
#include "base/settings.hpp"
#include "base/spec.hpp"
#include "fuzz/targets.hpp"
#include "process/method.hpp"
#include "process/schedule.hpp"

namespace shape::fuzz {
namespace {

using Seeds = std::vector<std::string>;

Seeds schedules() {
  return {"linear", "cosine", "spline: 1e-4 , 0.02",
          process::spline_spec(std::vector{1e-12, 1e-4, 0.003, 0.003, 0.5, 0.999})};
}

void read_schedule(std::string_view input) {
  const process::Ladder ladder = process::make_ladder(input, 50);
  for (int i = 0; i < ladder.size(); ++i) {
    require(std::isfinite(ladder.log_snr(i)), "every noise level is finite");
  }
}

Seeds methods() {
  return {"edm+bttdm", "cauchy:1,2+min-snr+diffusion.draw=logit-normal:0,1e+0",
          "sigmoid:-3,3,0.5+ncsn+diffusion.weight=p2:1,2", "zero-snr+diffusion.prediction=x0",
          "karras:0.01,50,3+diffusion.ladder=shifted-cosine:2"};
}

void read_method(std::string_view input) {
  const process::Method method = process::make_method(input, with_method({.timesteps = 50}, input));
  for (const process::Level& level : method.levels()) {
    require(std::isfinite(level.cumulative + level.input_noise + level.target_noise + level.weight),
            "every level is finite");
  }
}

Seeds betas_files() {
  const std::vector betas = {1e-4, 0.003, 0.5};
  return {encode_betas(betas, BetasFormat::npy), encode_betas(betas, BetasFormat::json),
          R"({"trained_betas": [0.1]})"};
}

void read_betas_file(std::string_view input) {
  const auto betas =
      decode_betas(input, input.starts_with('\x93') ? BetasFormat::npy : BetasFormat::json);
  require(betas.size() <= input.size(), "there are no more betas than bytes");
}

/// A run whose stored settings are refused could never be opened again.
void require_storable(const Settings& settings) {
  try {
    from_toml(to_toml(settings), "");
  } catch (const InputError& refusal) {
    throw Error("stored settings do not read back: {}", refusal.what());
  }
}

Seeds documents() {
  return {to_toml({}),
          "seed = 0x1f # é\r\ndata = { path = '''a\nb''', flip = false }\n[target]\n"
          "\"steps\" = 2e5\nseeds = [1_000,\n2]\nschedules = [\"\\u00e9\", \"\"\"\\\n x\"\"\"]\n"};
}

void read_document(std::string_view input) { require_storable(resolve(from_toml(input, ""), {})); }

/// Every setting's "KEY = VALUE".
const std::vector<std::string>& defaults() {
  static const auto lines = [] {
    std::vector<std::string> all;
    std::istringstream text(to_toml({}));
    for (std::string line; std::getline(text, line);) all.push_back(line);
    return all;
  }();
  return lines;
}

Seeds assignments() {
  Seeds seeds = {
      "\xff"
      "data.path=~/é",
      "\xff"
      "search.command=['a','b']"};
  for (size_t i = 0; i < defaults().size(); ++i) {
    seeds.push_back(static_cast<char>(i) + defaults()[i].substr(defaults()[i].find('=') + 1));
  }
  return seeds;
}

/// A changed key is nearly always unknown, so the first byte picks one, unless it is past the last.
void read_assignment(std::string_view input) {
  if (input.empty()) return;
  const size_t key = static_cast<uint8_t>(input[0]);
  std::string assignment(input.substr(1));
  if (key < defaults().size()) {
    assignment.insert(0, defaults()[key], 0, defaults()[key].find('=') + 1);
  }
  require_storable(resolve({}, {.assignments = {assignment}}));
}

}  // namespace

std::vector<Target> text_targets() {
  return {{"schedule", schedules, read_schedule},
          {"method", methods, read_method},
          {"betas", betas_files, read_betas_file},
          {"settings", documents, read_document},
          {"assignment", assignments, read_assignment}};
}

}  // namespace shape::fuzz
