// SHAPE's side of thrift.py, which holds the model and talks to this in lines of JSON.
//
// With the arguments KEY=VALUE..., it is a search: it prints each task and reads its score. With
// search.repeats, it also prints its first finalist after each wave of fully trained trials. With
// `place` alone, it reads points of the unit cube and prints their schedules, so that a peer can
// search the same space.

#include <iostream>

#include <nlohmann/json.hpp>

#include "process/schedule.hpp"
#include "search/ranking.hpp"
#include "search/rungs.hpp"
#include "search/search.hpp"

namespace {

using namespace shape;
using Json = nlohmann::json;

/// Log-SNR in the middle of each sixteenth of the schedule.
std::vector<double> curve_of(const std::string& spec, int timesteps) {
  constexpr int kPoints = 16;
  const process::Ladder ladder = process::make_ladder(spec, timesteps);
  std::vector<double> curve(kPoints);
  for (int i = 0; i < kPoints; ++i)
    curve[i] = ladder.log_snr((2 * i + 1) * timesteps / (2 * kPoints));
  return curve;
}

void say(const Json& message) { std::cout << message << '\n' << std::flush; }

void place(const search::Space& space, int timesteps) {
  for (std::string line; std::getline(std::cin, line);) {
    const std::vector<double> unit = Json::parse(line);
    say(curve_of(space.spec(space.theta(unit)), timesteps));
  }
}

void run(const Settings& settings, const search::Space& space) {
  search::Search search(settings.search, settings.seed, space, {.starts = settings.search.starts});
  for (auto round = search.ask(); !round.empty(); round = search.ask()) {
    for (const auto& [task, number, state, outcome] : round) {
      const double whole = settings.proxy.training.steps;
      say({{"curve", curve_of(task.schedule, settings.timesteps)},
           {"from", search::steps_before(settings, task) / whole},
           {"to", search::steps_with(settings, task.rungs_left) / whole}});
      double score = 0;
      if (!(std::cin >> score)) return;
      search.tell(task, {.score = score});
    }
    if (settings.search.repeats == 0 || round.front().task.rungs_left > 0) continue;
    const search::History& history = search.history();
    const int first = search::favourites(settings.search, space, history).front();
    say({{"favourite", curve_of(history.trials[first].task.schedule, settings.timesteps)}});
  }
}

}  // namespace

int main(int count, char** values) {
  Overrides overrides{.assignments = {values + 1, values + count}};
  const bool places = std::erase(overrides.assignments, "place") > 0;
  const Settings settings = resolve({}, overrides);
  const search::Space space(settings, process::kMaxTerminalLogSnrWithoutData);
  places ? place(space, settings.timesteps) : run(settings, space);
}
