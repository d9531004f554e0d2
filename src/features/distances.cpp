#include "features/distances.hpp"

#include <algorithm>
#include <cmath>

#include <ATen/ops/addmm.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/linalg_cholesky_ex.h>
#include <ATen/ops/linalg_eigh.h>
#include <ATen/ops/linalg_svdvals.h>
#include <ATen/ops/zeros.h>

#include "base/error.hpp"
#include "base/random.hpp"
#include "base/stop.hpp"

namespace shape::features {
namespace {

constexpr int64_t kBlockRows = 1024;
constexpr int64_t kSubsets = 100;
constexpr int64_t kSubsetRows = 1000;
constexpr int64_t kNeighbours = 3;

bool is_usable(const at::Tensor& table, int64_t fewest_rows) {
  return table.size(0) >= fewest_rows && std::isfinite(table.min().item<double>()) &&
         std::isfinite(table.max().item<double>());
}

/// Calls `work(first, count)` for each block of `table`'s rows.
void in_blocks(const at::Tensor& table, const auto& work) {
  for (int64_t first = 0; first < table.size(0); first += kBlockRows) {
    // A table of one block is no reason to give up a caller's work.
    if (first > 0) throw_if_stopped();
    work(first, std::min(kBlockRows, table.size(0) - first));
  }
}

/// A Gaussian whose covariance is rootᵀ root.
struct Gaussian {
  at::Tensor mean;
  at::Tensor root;
};

at::Tensor root_of(const at::Tensor& covariance) {
  const auto [triangle, failure] = at::linalg_cholesky_ex(covariance, /*upper=*/true);
  if (failure.item<int>() == 0) return triangle;
  // Rounding leaves the zero eigenvalues of a singular matrix slightly negative.
  const auto [values, vectors] = at::linalg_eigh(covariance);
  return vectors.mul(values.clamp_min(0).sqrt()).t();
}

Gaussian fit_gaussian(const at::Tensor& table, c10::Device where) {
  const int64_t rows = table.size(0);
  const int64_t width = table.size(1);
  const auto block = [&](int64_t first, int64_t count) {
    return table.narrow(0, first, count).to(where).to(at::kDouble);
  };
  const at::Tensor mean = at::zeros({width}, at::TensorOptions(where).dtype(at::kDouble));
  in_blocks(table, [&](int64_t first, int64_t count) { mean.add_(block(first, count).sum(0)); });
  mean.div_(rows);
  if (rows <= width) return {mean, block(0, rows).sub(mean).div_(std::sqrt(rows - 1))};

  const at::Tensor scatter = at::zeros({width, width}, mean.options());
  in_blocks(table, [&](int64_t first, int64_t count) {
    const at::Tensor centred = block(first, count).sub(mean);
    scatter.addmm_(centred.t(), centred);
  });
  return {mean, root_of(scatter.div_(rows - 1).cpu()).to(where)};
}

/// Some rows of a table, and which of them each subset has: subsets × rows, of 0 and 1.
struct Subsets {
  at::Tensor rows;
  at::Tensor members;
};

/// Subsets number `key.step` to `key.step + count`, with only the rows that they need.
Subsets draw_subsets(const at::Tensor& table, RandomKey key, int64_t count, int64_t size,
                     c10::Device where) {
  const at::Tensor members = at::zeros({count, table.size(0)}, at::kDouble);
  auto is_member = members.accessor<double, 2>();
  for (int64_t subset = 0; subset < count; ++subset, ++key.step) {
    for (int64_t i = 0; i < size; ++i) is_member[subset][key.permute(i, table.size(0))] = 1;
  }
  const at::Tensor needed = members.any(0).nonzero().flatten();
  return {table.index_select(0, needed).to(where), members.index_select(1, needed).to(where)};
}

at::Tensor cubic_kernel(const at::Tensor& products, int64_t width) {
  return products.to(at::kDouble).div_(width).add_(1).pow_(3);
}

/// For each subset, the kernel's sum over all pairs of a row from `x` and one from `y`.
at::Tensor sum_between(const Subsets& x, const Subsets& y) {
  at::Tensor sums = at::zeros({x.members.size(0)}, x.members.options());
  in_blocks(x.rows, [&](int64_t first, int64_t count) {
    const at::Tensor kernel =
        cubic_kernel(x.rows.narrow(0, first, count).mm(y.rows.t()), x.rows.size(1));
    sums.add_(x.members.narrow(1, first, count).mm(kernel).mul_(y.members).sum(1));
  });
  return sums;
}

/// The same over pairs of different rows of `x`.
at::Tensor sum_within(const Subsets& x) {
  return sum_between(x, x).sub_(x.members.mv(cubic_kernel(x.rows.square().sum(1), x.rows.size(1))));
}

struct Points {
  at::Tensor rows;
  at::Tensor squared_norms;

  Points(const at::Tensor& table, const at::Tensor& origin)
      : rows(table.to(origin.device()).sub(origin)), squared_norms(rows.norm(2, 1).square_()) {}

  /// From a block of these points to all `others`.
  at::Tensor squared_distances(int64_t first, int64_t count, const Points& others) const {
    return at::addmm(others.squared_norms, rows.narrow(0, first, count), others.rows.t(), 1, -2)
        .add_(squared_norms.narrow(0, first, count).unsqueeze(1))
        .clamp_min_(0);
  }

  at::Tensor squared_radii() const {
    at::Tensor radii = at::zeros({rows.size(0)}, rows.options());
    in_blocks(rows, [&](int64_t first, int64_t count) {
      // The nearest of all is the point itself.
      const auto [nearest, which] =
          squared_distances(first, count, *this).topk(kNeighbours + 1, 1, /*largest=*/false);
      radii.narrow(0, first, count).copy_(nearest.select(1, kNeighbours));
    });
    return radii;
  }
};

double share_of(const at::Tensor& flags) { return flags.sum().item<double>() / flags.size(0); }

}  // namespace

double frechet_distance(const at::Tensor& a, const at::Tensor& b, c10::Device where) {
  if (!is_usable(a, 2) || !is_usable(b, 2)) return NAN;
  const Gaussian x = fit_gaussian(a, where);
  const Gaussian y = fit_gaussian(b, where);
  // These singular values are the roots of the eigenvalues of the covariances' product. Finding
  // them directly keeps the digits that a root of a rounded zero would spoil.
  const auto overlap = at::linalg_svdvals(x.root.mm(y.root.t()).cpu()).sum().item<double>();
  const auto squares = [](const at::Tensor& t) { return t.square().sum().item<double>(); };
  return std::max(squares(x.mean.sub(y.mean)) + squares(x.root) + squares(y.root) - 2 * overlap,
                  0.0);
}

KernelDistance kernel_distance(const at::Tensor& a, const at::Tensor& b, c10::Device where) {
  if (!is_usable(a, 2) || !is_usable(b, 2)) return {NAN, NAN};
  const int64_t size = std::min({kSubsetRows, a.size(0), b.size(0)});
  const int64_t most = std::max(a.size(0), b.size(0));
  // Subsets of small tables overlap so much that one kernel matrix for them all is cheaper.
  const int64_t together = most * most < kSubsets * size * size ? kSubsets : 1;

  std::vector<at::Tensor> estimates;
  for (uint32_t first = 0; first < kSubsets; first += together) {
    if (first > 0) throw_if_stopped();
    const RandomKey key{.purpose = Purpose::subsets, .step = first};
    RandomKey other_key = key;
    other_key.layer = 1;
    const Subsets x = draw_subsets(a, key, together, size, where);
    const Subsets y = draw_subsets(b, other_key, together, size, where);
    const at::Tensor within = sum_within(x).add_(sum_within(y)).div_(size * (size - 1));
    estimates.push_back(within.sub(sum_between(x, y), 2.0 / (size * size)));
  }
  const at::Tensor all = at::cat(estimates);
  return {all.mean().item<double>(), all.std(/*unbiased=*/false).item<double>()};
}

Coverage precision_and_recall(const at::Tensor& real, const at::Tensor& generated,
                              c10::Device where) {
  if (!is_usable(real, kNeighbours + 1) || !is_usable(generated, kNeighbours + 1)) {
    return {NAN, NAN};
  }
  // Distances come from dot products, which lose digits far from the origin.
  const at::Tensor origin = real.mean(0).to(where);
  const Points x(real, origin);
  const Points y(generated, origin);
  const at::Tensor real_radii = x.squared_radii().unsqueeze(1);
  const at::Tensor generated_radii = y.squared_radii();

  const at::Tensor realistic = at::zeros({generated.size(0)}, origin.options().dtype(at::kBool));
  const at::Tensor recalled = at::zeros({real.size(0)}, realistic.options());
  in_blocks(real, [&](int64_t first, int64_t count) {
    const at::Tensor distances = x.squared_distances(first, count, y);
    realistic.logical_or_(distances.le(real_radii.narrow(0, first, count)).any(0));
    recalled.narrow(0, first, count).copy_(distances.le(generated_radii).any(1));
  });
  return {share_of(realistic), share_of(recalled)};
}

}  // namespace shape::features
