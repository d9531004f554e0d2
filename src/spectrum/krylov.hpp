#pragma once

#include <vector>

#include "spectrum/operator.hpp"

namespace shape::spectrum {

/// After the wanted pairs come the next largest of each sign.
inline constexpr int kRunnersUp = 2;

/// A subspace's best guesses at eigenpairs: the wanted ones, the runners-up, then the rest.
struct RitzPairs {
  std::vector<double> values;
  std::vector<double> residuals;
  at::Tensor coordinates;  ///< a column for each pair, in the explored vectors
  at::Tensor couplings;    ///< a column for each pair: its residual, in the frontier's vectors
};

/// An orthonormal basis on the device: explored vectors V, whose products are known, and then a
/// frontier F, such that AV = VH + FB. Each Krylov sequence has one vector in the frontier.
class Krylov {
 public:
  Krylov(const Operator& matrix, int capacity);

  int explored() const { return explored_; }
  int frontier() const { return used_ - explored_; }
  bool is_full() const { return used_ == vectors_.size(0); }

  /// Starts a sequence; false if the basis already spans everything.
  bool add_random(RandomKey key);

  /// Multiplies a vector of the frontier. What is new in the product joins the frontier at its
  /// end; false if nothing is, and the sequence has ended.
  bool explore(int direction);

  RitzPairs ritz_pairs(int wanted) const;

  /// Keeps only the first `count` pairs as the explored vectors, and returns those.
  at::Tensor contract(const RitzPairs& pairs, int count);

 private:
  /// Appends what of `vector` lies outside the basis, and returns its coordinates.
  at::Tensor absorb(const at::Tensor& vector);

  const Operator& matrix_;
  at::Tensor vectors_;
  at::Tensor projection_;  ///< H with B below it, in float64 on the CPU
  int explored_ = 0;
  int used_ = 0;
};

}  // namespace shape::spectrum
