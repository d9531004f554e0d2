#include "spectrum/bulk.hpp"

#include <algorithm>
#include <numeric>

#include <ATen/ops/linalg_eigh.h>
#include <ATen/ops/zeros.h>
#include <ATen/ops/zeros_like.h>

#include "stats/summary.hpp"

namespace shape::spectrum {
namespace {

/// Gauss's rule for the distribution of eigenvalues as a unit vector sees it.
struct Quadrature {
  at::Tensor nodes;  ///< rising
  at::Tensor weights;

  double mean() const { return nodes.dot(weights).item<double>(); }
  int64_t negative_nodes() const { return nodes.lt(0).sum().item<int64_t>(); }
  double weight_of_first(int64_t count) const {
    return weights.slice(0, 0, std::max<int64_t>(count, 0)).sum().item<double>();
  }

  /// The weight below zero, with half of each node's on either side of it and spread evenly from
  /// there to the next node. A plain sum would jump whenever the heaviest node changed sign.
  double below_zero() const {
    const int64_t below = negative_nodes();
    if (below == 0 || below == nodes.numel()) return weight_of_first(below);
    const auto up_to = [&](int64_t node) {
      return std::midpoint(weight_of_first(node), weight_of_first(node + 1));
    };
    const auto left = nodes[below - 1].item<double>();
    return std::lerp(up_to(below - 1), up_to(below), left / (left - nodes[below].item<double>()));
  }
};

// The rule stays accurate when the vectors lose their orthogonality, so only three are kept.
Quadrature gauss_rule(const Operator& matrix, const at::Tensor& excluded, at::Tensor vector,
                      int steps) {
  const at::Tensor jacobi = at::zeros({steps + 1, steps + 1}, at::kDouble);
  at::Tensor previous = at::zeros_like(vector);
  double beta = 0;
  int size = 0;
  while (size < steps) {
    at::Tensor next = matrix.times(vector);
    const double scale = length(next);
    project_out(excluded, next);
    const auto alpha = next.sub_(previous, beta).dot(vector).item<double>();
    beta = length(next.sub_(vector, alpha));
    jacobi[size][size].fill_(alpha);
    jacobi[size + 1][size].fill_(beta);
    ++size;
    if (beta <= 1e-6 * scale) break;
    previous = std::exchange(vector, next.div_(beta));
  }
  const auto [nodes, vectors] = at::linalg_eigh(jacobi.slice(0, 0, size).slice(1, 0, size));
  return {nodes, vectors[0].square()};
}

}  // namespace

Bulk estimate_bulk(const Operator& matrix, const Eigenpairs& known, const BulkOptions& options) {
  const double known_trace = std::reduce(known.values.begin(), known.values.end());
  const double known_negative = std::ranges::count_if(known.values, [](double x) { return x < 0; });
  const auto share = [&](double of_the_rest) {
    return (known_negative + of_the_rest * (matrix.size - known.values.size())) / matrix.size;
  };

  std::vector<double> traces;
  std::vector<double> shares;
  double low = 0;
  double high = 0;
  for (int probe = 0; probe < options.probes; ++probe) {
    const at::Tensor signs =
        matrix.normal_vector({options.seed, Purpose::spectrum, uint32_t(probe), 0, 1}).sign_();
    project_out(known.vectors, signs);
    const double norm = length(signs);
    const Quadrature rule = gauss_rule(matrix, known.vectors, signs.div_(norm), options.steps);
    traces.push_back(known_trace + norm * norm * rule.mean());
    shares.push_back(share(rule.below_zero()));
    // The bounds of Chebyshev, Markov and Stieltjes.
    low += share(rule.weight_of_first(rule.negative_nodes() - 1));
    high += share(rule.weight_of_first(rule.negative_nodes() + 1));
  }
  const stats::Summary trace = stats::summarise(traces);
  const stats::Summary negative = stats::summarise(shares);
  return {trace.mean,           trace.standard_error(), negative.mean, negative.standard_error(),
          low / options.probes, high / options.probes};
}

}  // namespace shape::spectrum
