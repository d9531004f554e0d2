#include <algorithm>
#include <numeric>

#include <ATen/ops/eye.h>
#include <ATen/ops/linalg_qr.h>
#include <ATen/ops/tensor.h>
#include <gtest/gtest.h>

#include "base/error.hpp"
#include "spectrum/bulk.hpp"
#include "support/devices.hpp"

namespace shape::spectrum {
namespace {

using Values = std::vector<double>;

/// `values`, and then as many more from `rest(0 to 1)` as make `size`.
Values filled(Values values, size_t size, const std::function<double(double)>& rest) {
  const size_t missing = size - values.size();
  for (size_t i = 0; i < missing; ++i) values.push_back(rest((i + 0.5) / missing));
  return values;
}

/// A dense matrix with these eigenvalues and random eigenvectors.
Operator with_eigenvalues(const Values& values) {
  const int64_t size = std::ssize(values);
  const at::Tensor basis =
      std::get<0>(at::linalg_qr(testing::gaussian({size, size}, 1).to(at::kDouble)));
  const device::Device device = testing::kernel_devices().back();
  const at::Tensor matrix = basis.mul(at::tensor(values)).mm(basis.t()).to(device.options());
  return {device, size, [matrix](const at::Tensor& vector) { return matrix.mv(vector); }};
}

void expect_largest(Values values, const LanczosOptions& options) {
  const Operator matrix = with_eigenvalues(values);
  const Eigenpairs found = largest_eigenpairs(matrix, options);
  ASSERT_TRUE(found.converged);
  std::ranges::stable_sort(values, {}, [](double value) { return -std::abs(value); });
  const double rounding = 1e-5 * std::abs(values[0]);
  for (int i = 0; i < options.count; ++i) {
    SCOPED_TRACE(i);
    EXPECT_NEAR(found.values[i], values[i], options.tolerance * std::abs(values[i]) + rounding);
    EXPECT_LE(found.residuals[i], options.tolerance * std::abs(found.values[i]) + rounding);
    const at::Tensor vector = found.vectors[i];
    EXPECT_NEAR(length(matrix.times(vector).sub(vector, found.values[i])), found.residuals[i],
                rounding);
  }
  // A ghost would be a second copy of one vector.
  EXPECT_LT(testing::relative_error(found.vectors.mm(found.vectors.t()), at::eye(options.count)),
            1e-5);
}

double small(double place) { return 2 * place - 1; }

TEST(Lanczos, FindsBothSignsInOrderOfMagnitude) {
  Values values;
  for (int i = 0; i < 60; ++i) values.push_back((i % 3 == 1 ? -1000.0 : 1000.0) / (i + 1));
  for (const double tolerance : {1e-2, 1e-4})
    expect_largest(filled(values, 500, small), {.tolerance = tolerance});
}

TEST(Lanczos, CountsEachCopyOfARepeatedEigenvalue) {
  const Values values = {50, 50, 50, 50, 50, -30, -30, -30, 20,  10,
                         10, 9,  8,  7,  6,  5,   5,   4,   3.5, 3};
  for (uint32_t seed = 0; seed < 5; ++seed)
    expect_largest(filled(values, 400, small), {.seed = seed});
  expect_largest(filled(Values(25, 2), 300, small), {});
}

TEST(Lanczos, ResolvesClusters) {
  Values values;
  for (const double centre : {100.0, -40.0, 10.0}) {
    for (int i = 0; i < 8; ++i) values.push_back(centre * (1 + 1e-3 * i));
  }
  for (const double tolerance : {1e-2, 1e-5})
    expect_largest(filled(values, 400, small), {.tolerance = tolerance});
}

TEST(Lanczos, ConvergesThroughRestartsWhereThereIsNoGap) {
  expect_largest(filled({}, 600, [](double place) { return 1.5 * place - 0.5; }),
                 {.tolerance = 1e-3});
}

TEST(Lanczos, FindsANegativeEigenvalueThatHidesBehindACrowd) {
  expect_largest(filled({100, 50, 20, -5.2}, 500, [](double place) { return 9.9 * place - 4.9; }),
                 {.count = 4});
}

TEST(Lanczos, GoesOnAfterABreakdown) {
  expect_largest(filled({3, -2, 1}, 100, [](double) { return 0; }), {.count = 6});
  expect_largest(Values(100, 7), {.count = 5});
  expect_largest(Values(50, 0), {.count = 3});
  expect_largest({4, -3, 2, 1}, {.count = 4});
}

TEST(Lanczos, DoesNotDependOnTheScale) {
  for (const double scale : {1e-9, 1e9}) {
    expect_largest(filled({9 * scale, -5 * scale, 3 * scale}, 200,
                          [&](double place) { return scale * place; }),
                   {.count = 3});
  }
}

TEST(Lanczos, SaysWhenItRanOutOfProductsOrMetNonsense) {
  Operator matrix = with_eigenvalues(filled({}, 300, small));
  const Eigenpairs found = largest_eigenpairs(matrix, {.max_products = 30});
  EXPECT_FALSE(found.converged);
  EXPECT_EQ(found.products, 30);
  EXPECT_GT(found.residuals.back(), 0.01 * std::abs(found.values.back()));

  matrix.times = [](const at::Tensor& vector) { return vector.mul(NAN); };
  EXPECT_THROW(largest_eigenpairs(matrix, {}), Error);
}

TEST(Bulk, FindsTheTraceAndTheNegativeShareWithinItsErrors) {
  const Values values =
      filled({900, -300, 200, 100}, 600, [](double place) { return place - 0.3; });
  const double trace = std::reduce(values.begin(), values.end());
  const double share =
      std::ranges::count_if(values, [](double value) { return value < 0; }) / 600.0;
  const Operator matrix = with_eigenvalues(values);
  const Bulk bulk = estimate_bulk(matrix, largest_eigenpairs(matrix, {.count = 4}), {.probes = 16});

  EXPECT_NEAR(bulk.trace, trace, 3 * bulk.trace_error);
  EXPECT_LT(bulk.trace_error, 0.01 * trace);  // with the largest left in, it would be a third
  EXPECT_NEAR(bulk.negative_share, share, 3 * bulk.negative_share_error);
  EXPECT_LT(bulk.negative_share_error, 0.01);
  EXPECT_LT(bulk.negative_share_low, share);
  EXPECT_GT(bulk.negative_share_high, share);
  EXPECT_LT(bulk.negative_share_high - bulk.negative_share_low, 0.12);
}

TEST(Bulk, FindsNoNegativeShareInAPositiveMatrix) {
  const Operator matrix =
      with_eigenvalues(filled({10, 5}, 200, [](double place) { return 1 + place; }));
  // Deflation leaves eigenvalues of zero, to which float32 rounding gives either sign. One truly
  // negative eigenvalue would give 5e-3.
  EXPECT_LT(estimate_bulk(matrix, largest_eigenpairs(matrix, {.count = 2}), {}).negative_share,
            1e-6);
}

}  // namespace
}  // namespace shape::spectrum
