#include "process/spline.hpp"

#include <algorithm>
#include <numeric>

namespace shape::process {

std::vector<double> spline_basis(int count, double time) {
  const int degree = std::min(3, count - 1);
  const int pieces = count - degree;
  const auto knot = [&](int i) { return std::clamp(i - degree, 0, pieces) / double(pieces); };
  const int last = degree + std::min(static_cast<int>(time * pieces), pieces - 1);

  // Cox and de Boor's recursion: each function of one degree feeds two of the next.
  std::vector<double> basis(count);
  basis[last] = 1;
  for (int order = 1; order <= degree; ++order) {
    for (int i = last - order + 1; i <= last; ++i) {
      const double rise = (time - knot(i)) / (knot(i + order) - knot(i));
      basis[i - 1] += (1 - rise) * basis[i];
      basis[i] *= rise;
    }
  }
  return basis;
}

std::vector<double> spline_betas(std::span<const double> theta, int timesteps) {
  std::vector<double> betas(timesteps);
  for (int i = 0; i < timesteps; ++i) {
    const auto basis = spline_basis(static_cast<int>(theta.size()), i / (timesteps - 1.0));
    betas[i] = std::inner_product(basis.begin(), basis.end(), theta.begin(), 0.0);
  }
  return betas;
}

}  // namespace shape::process
