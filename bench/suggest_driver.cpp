// Fits and suggests for rows/suggest.py: in the plain cube, which BoTorch is given too, and with
// the same trials read as schedules, as a search does.

#include <ctime>
#include <iostream>

#include "base/memory.hpp"
#include "base/settings.hpp"
#include "bayes/warp.hpp"
#include "process/ladder.hpp"
#include "search/propose.hpp"
#include "trials.hpp"

namespace {

using namespace shape;

double mean_cpu_seconds(int repeats, const auto& work) {
  const std::clock_t began = std::clock();
  for (int i = 0; i < repeats; ++i) work();
  return static_cast<double>(std::clock() - began) / CLOCKS_PER_SEC / repeats;
}

}  // namespace

int main() {
  keep_freed_memory();  // as the search does
  const auto request = nlohmann::json::parse(std::cin);
  const bayes::Trials trials = bench::to_trials(request);
  const int dimension = static_cast<int>(trials.points.rows());
  const int count = request["count"];
  const uint32_t seed = request["seed"];

  const search::Space space({.search = {.family = Family::spline,
                                        .vary_draw = false,
                                        .vary_weight = false,
                                        .control_points = dimension}},
                            process::kMaxTerminalLogSnrWithoutData);
  std::vector<search::Observation> history;
  for (const std::vector<double> point : request["points"]) {
    history.push_back({space.theta(point), trials.scores[std::ssize(history)]});
  }

  bayes::Matrix batch;
  nlohmann::json answer;
  answer["cube_seconds"] = mean_cpu_seconds(request["repeats"], [&] {
    batch = bayes::suggest(bayes::Region(), trials, bayes::Matrix(dimension, 0), count, seed, 0);
  });
  answer["spline_seconds"] = mean_cpu_seconds(
      request["repeats"], [&] { search::propose(space, history, {}, count, seed, 0); });
  answer["batch"] = bench::to_lists(batch);
  answer["warped"] = bench::to_lists(bayes::warp_scores(trials.scores))[0];
  std::cout << answer << '\n';
}
