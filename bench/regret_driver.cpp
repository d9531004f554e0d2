// One round of the optimiser for regret.py: trials in the unit cube come in as JSON, and the next
// batch, its cost and the recommended trial go out.

#include <ctime>
#include <iostream>

#include "trials.hpp"

int main() {
  using namespace shape::bayes;
  const auto request = nlohmann::json::parse(std::cin);
  const Trials trials = shape::bench::to_trials(request);

  const std::clock_t began = std::clock();
  const Matrix batch = suggest(Region(), trials, Matrix(trials.points.rows(), 0), request["count"],
                               request["seed"], request["round"]);
  nlohmann::json answer;
  answer["cpu_seconds"] = static_cast<double>(std::clock() - began) / CLOCKS_PER_SEC;
  answer["batch"] = shape::bench::to_lists(batch);
  answer["best"] = rank_by_posterior(Region(), trials).front();
  std::cout << answer << '\n';
}
