// Answers test_bayes.py: the posterior, the likelihood and q-LogEI for given hyperparameters.

#include <iostream>
#include <vector>

#include <nlohmann/json.hpp>

#include "bayes/q_log_ei.hpp"

namespace {

using nlohmann::json;
using namespace shape::bayes;

Vector to_vector(const std::vector<double>& values) {
  return Vector::Map(values.data(), std::ssize(values));
}

Matrix to_columns(const json& lists, Eigen::Index rows) {
  Matrix matrix(rows, lists.size());
  for (int i = 0; i < matrix.cols(); ++i) matrix.col(i) = to_vector(lists[i]);
  return matrix;
}

std::vector<double> flattened(const Matrix& matrix) {
  return {matrix.data(), matrix.data() + matrix.size()};
}

}  // namespace

int main() {
  const json request = json::parse(std::cin);
  const Matern kernel{to_vector(request["lengths"]), request["variance"]};
  const Eigen::Index dimension = kernel.lengths.size();
  const GaussianProcess process(to_columns(request["points"], dimension),
                                to_vector(request["values"]), {kernel, request["noise_variance"]});
  const Posterior posterior = process.at(to_columns(request["candidates"], dimension));
  json answer = {
      {"prior_mean", process.prior_mean()},
      {"mean", flattened(posterior.mean)},
      {"covariance", flattened(process.covariance(posterior, posterior))},
      {"log_likelihood", process.log_likelihood()},
      {"log_likelihood_gradient", flattened(process.log_likelihood_derivatives().gradient)}};

  const json& pending = request["pending"];
  QLogEi acquisition(process, request["incumbent"],
                     to_columns(request["normals"], std::ssize(pending)).transpose());
  for (const json& point : pending) acquisition.add_pending(to_vector(point));
  for (const Vector candidate : posterior.points.colwise()) {
    answer["q_log_ei"].push_back(acquisition.value(candidate));
  }
  Matrix gradients;
  answer["log_gain"] = flattened(acquisition.log_gains(posterior.points, gradients));
  answer["log_gain_gradient"] = flattened(gradients);
  std::cout << answer << '\n';
}
