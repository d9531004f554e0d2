#include "spectrum/krylov.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <ATen/ops/empty.h>
#include <ATen/ops/linalg_eigh.h>
#include <ATen/ops/tensor.h>
#include <ATen/ops/zeros.h>

#include "base/error.hpp"

namespace shape::spectrum {
namespace {

// A remainder this much shorter than its vector is only rounding.
constexpr double kBreakdown = 1e-6;

void swap_rows(const at::Tensor& matrix, int a, int b) {
  if (a == b) return;
  const at::Tensor first = matrix[a].clone();
  matrix[a].copy_(matrix[b]);
  matrix[b].copy_(first);
}

std::vector<double> to_vector(const at::Tensor& values) {
  const double* first = values.const_data_ptr<double>();
  return {first, first + values.numel()};
}

}  // namespace

Krylov::Krylov(const Operator& matrix, int capacity)
    : matrix_(matrix),
      vectors_(at::empty({capacity, matrix.size}, matrix.device.options())),
      projection_(at::zeros({capacity, capacity}, at::kDouble)) {}

at::Tensor Krylov::absorb(const at::Tensor& vector) {
  const double before = length(vector);
  if (!std::isfinite(before)) throw Error("a product with the matrix is not finite");
  at::Tensor coordinates = at::zeros({vectors_.size(0)}, at::kDouble);
  const auto project_from = [&](int first) {
    if (first < used_) {
      coordinates.slice(0, first, used_)
          .add_(project_out(vectors_.slice(0, first, used_), vector).cpu());
    }
    return length(vector);
  };
  // Most of a product lies along the last few vectors. A pass over all of them leaves only
  // rounding, unless it shortens the vector much; then a second does.
  const double near = project_from(std::max(explored_ - 1, 0));
  double after = project_from(0);
  if (after < 0.7 * near) after = project_from(0);
  if (used_ < matrix_.size && after > kBreakdown * before) {
    coordinates[used_].fill_(after);
    vectors_[used_++].copy_(vector.div_(after));
  }
  return coordinates;
}

bool Krylov::add_random(RandomKey key) {
  const int before = used_;
  absorb(matrix_.normal_vector(key));
  return used_ > before;
}

bool Krylov::explore(int direction) {
  swap_rows(vectors_, explored_, explored_ + direction);
  swap_rows(projection_, explored_, explored_ + direction);
  const int before = used_;
  projection_.select(1, explored_).copy_(absorb(matrix_.times(vectors_[explored_])));
  ++explored_;
  return used_ > before;
}

RitzPairs Krylov::ritz_pairs(int wanted) const {
  const at::Tensor known = projection_.slice(1, 0, explored_);
  const auto [rising, vectors] = at::linalg_eigh(known.slice(0, 0, explored_));
  const std::vector<double> values = to_vector(rising);

  std::vector<int64_t> order(explored_);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int64_t i) { return -std::abs(values[i]); });
  if (wanted < explored_) {
    const auto rest = order.begin() + wanted + 1;
    const auto other_sign = std::find_if(
        rest, order.end(), [&](int64_t i) { return values[i] * values[order[wanted]] < 0; });
    if (other_sign != order.end()) std::rotate(rest, other_sign, other_sign + 1);
  }

  const at::Tensor places = at::tensor(order);
  const at::Tensor coordinates = vectors.index_select(1, places);
  const at::Tensor couplings = known.slice(0, explored_, used_).mm(coordinates);
  return {to_vector(rising.index_select(0, places)), to_vector(couplings.square().sum(0).sqrt()),
          coordinates, couplings};
}

at::Tensor Krylov::contract(const RitzPairs& pairs, int count) {
  const at::Tensor mixing = pairs.coordinates.slice(1, 0, count).t().to(vectors_.options());
  // A stretch of columns at a time, so that no second basis is needed.
  for (const at::Tensor& stretch : vectors_.split(1 << 18, 1)) {
    stretch.slice(0, 0, count).copy_(mixing.mm(stretch.slice(0, 0, explored_)));
  }
  const int waiting = frontier();
  for (int i = 0; i < waiting; ++i) vectors_[count + i].copy_(vectors_[explored_ + i]);

  projection_.zero_()
      .diagonal()
      .slice(0, 0, count)
      .copy_(at::tensor(pairs.values).slice(0, 0, count));
  projection_.narrow(0, count, pairs.couplings.size(0))
      .slice(1, 0, count)
      .copy_(pairs.couplings.slice(1, 0, count));
  explored_ = count;
  used_ = count + waiting;
  return vectors_.slice(0, 0, count);
}

}  // namespace shape::spectrum
