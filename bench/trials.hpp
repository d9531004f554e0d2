#pragma once

#include <vector>

#include <nlohmann/json.hpp>

#include "bayes/suggest.hpp"

// The optimiser's inputs and outputs, as the benchmarks pass them to their drivers.
namespace shape::bench {

inline bayes::Vector to_vector(const std::vector<double>& values) {
  return bayes::Vector::Map(values.data(), std::ssize(values));
}

inline bayes::Trials to_trials(const nlohmann::json& request) {
  const nlohmann::json& points = request["points"];
  bayes::Matrix columns(points.at(0).size(), points.size());
  for (int i = 0; i < columns.cols(); ++i) columns.col(i) = to_vector(points[i]);
  return {columns, to_vector(request["scores"])};
}

inline nlohmann::json to_lists(const bayes::Matrix& columns) {
  nlohmann::json lists;
  for (const auto column : columns.colwise()) {
    lists.push_back(std::vector<double>(column.begin(), column.end()));
  }
  return lists;
}

}  // namespace shape::bench
