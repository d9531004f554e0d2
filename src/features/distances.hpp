#pragma once

#include <ATen/core/Tensor.h>

// The tables are float32 on the CPU, a row a picture; the heavy products are made on `where`.
// A result is NaN if a table has too few rows for it, or a value that is not finite.
// Long loops throw Stopped on request.
namespace shape::features {

/// The squared 2-Wasserstein distance between Gaussians fitted in float64, as in FID. It is real
/// and non-negative for singular covariances too. The tables may also be float64.
double frechet_distance(const at::Tensor& a, const at::Tensor& b, c10::Device where);

struct KernelDistance {
  double mean;
  double deviation;  ///< among the subsets, so 0 if each is the whole table
};

/// KID (Bińkowski et al., 2018): the unbiased squared MMD under the kernel (x·y / d + 1)³, over
/// 100 subsets of at most 1,000 rows.
KernelDistance kernel_distance(const at::Tensor& a, const at::Tensor& b, c10::Device where);

struct Coverage {
  double precision;
  double recall;
};

/// The share of each table that lies in the other's balls, which reach to a row's third nearest
/// neighbour (Kynkäänniemi et al., 2019).
Coverage precision_and_recall(const at::Tensor& real, const at::Tensor& generated,
                              c10::Device where);

}  // namespace shape::features
