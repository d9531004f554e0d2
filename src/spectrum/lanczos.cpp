#include "spectrum/lanczos.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include "base/error.hpp"
#include "spectrum/krylov.hpp"

namespace shape::spectrum {
namespace {

// Float32 products cannot resolve an eigenvalue below this share of the largest.
constexpr double kRounding = 1e-6;

class Solver {
 public:
  Solver(const Operator& matrix, const LanczosOptions& options)
      : options_(options), size_(matrix.size), krylov_(matrix, basis_size(options.count)) {}

  Eigenpairs solve() {
    bool converged = settle();
    // One Krylov sequence sees a repeated eigenvalue once, so new sequences look for other copies
    // until one finds nothing. They run long enough to raise a copy out of a random vector.
    const int probe_length = std::max<int>(std::log(size_), products_ / 6) + 1;
    for (int probe = 0; converged && probe <= options_.count && start_sequence(); ++probe) {
      const std::vector<double> before = ritz_.values;
      for (int i = 0; i < probe_length && extend(krylov_.frontier() - 1); ++i) {
      }
      converged = settle();
      if (!has_grown(before)) break;
    }

    const int count = options_.count;
    return {.values = {ritz_.values.begin(), ritz_.values.begin() + count},
            .residuals = {ritz_.residuals.begin(), ritz_.residuals.begin() + count},
            .vectors = krylov_.contract(ritz_, count),
            .products = products_,
            .converged = converged};
  }

 private:
  double slack(int pair) const {
    return std::max(options_.tolerance * std::abs(ritz_.values[pair]),
                    kRounding * std::abs(ritz_.values[0]));
  }

  bool has_grown(const std::vector<double>& before) const {
    for (int i = 0; i < options_.count; ++i) {
      if (std::abs(ritz_.values[i]) > std::abs(before[i]) + slack(i)) return true;
    }
    return false;
  }

  /// A wanted pair that is not accurate yet, or a runner-up that may still overtake the last one.
  std::optional<int> unsettled() const {
    const int last = options_.count - 1;
    for (int i = 0; i < std::min(options_.count + kRunnersUp, krylov_.explored()); ++i) {
      const double room = std::abs(ritz_.values[last]) - std::abs(ritz_.values[i]);
      if (ritz_.residuals[i] > (i <= last ? slack(i) : room + slack(last))) return i;
    }
    return std::nullopt;
  }

  /// Goes on until nothing is unsettled; false if the products ran out first.
  bool settle() {
    while (krylov_.explored() < options_.count) {
      if (krylov_.frontier() == 0) start_sequence();
      extend(0);
    }
    while (const auto pair = unsettled()) {
      if (products_ >= options_.max_products) return false;
      extend(ritz_.couplings.select(1, *pair).abs().argmax().item<int>());
    }
    return true;
  }

  bool start_sequence() {
    make_room();
    return krylov_.add_random({options_.seed, Purpose::spectrum, sequences_++});
  }

  bool extend(int direction) {
    make_room();
    const bool goes_on = krylov_.explore(direction);
    ++products_;
    ritz_ = krylov_.ritz_pairs(options_.count);
    return goes_on;
  }

  void make_room() {
    if (!krylov_.is_full()) return;
    krylov_.contract(ritz_, (options_.count + kRunnersUp + krylov_.explored()) / 2);
    ritz_ = krylov_.ritz_pairs(options_.count);
  }

  LanczosOptions options_;
  int64_t size_;
  Krylov krylov_;
  RitzPairs ritz_;
  int products_ = 0;
  uint32_t sequences_ = 0;
};

}  // namespace

int basis_size(int count) { return std::max(3 * count + 4, 24); }

Eigenpairs largest_eigenpairs(const Operator& matrix, const LanczosOptions& options) {
  if (options.count > matrix.size) {
    throw Error("a matrix of {} rows has no {} eigenvalues", matrix.size, options.count);
  }
  return Solver(matrix, options).solve();
}

}  // namespace shape::spectrum
