#pragma once

#include <ATen/core/Tensor.h>

namespace shape::measure {

inline constexpr int kSparsityColumns = 3;

/// How unevenly each of N × C × H × W images spreads its finest detail: N × 3, on the CPU, for the
/// differences across, down, and both. It is the log of their mean size less their mean log size.
/// Flat areas between sharp edges raise it; leftover noise and blur both lower it.
at::Tensor sparsity(const at::Tensor& images);

}  // namespace shape::measure
