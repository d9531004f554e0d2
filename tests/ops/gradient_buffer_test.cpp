#include "device/gradient_buffer.hpp"

#include <ATen/ops/cat.h>
#include <gmock/gmock.h>

#include "base/error.hpp"
#include "support/devices.hpp"

namespace shape::device {
namespace {

using testing::gaussian;

/// Runs a backward pass that only calls `function`.
void run_in_backward(GradientBuffer& buffer, bool accumulates, const Work& function) {
  const at::Tensor leaf = buffer.values().new_zeros({}).requires_grad_();
  leaf.register_hook([&](const at::Tensor&) { function(); });
  buffer.run_backward(leaf.mul(2), {}, accumulates);
}

TEST(GradientBuffer, SumsRowsOfManyParametersAndAccumulates) {
  // More parameters than one launch takes, with sizes on both sides of a tile's.
  std::vector<int64_t> sizes = {2047, 2049, 257};
  for (int64_t size = 1; size < 140; ++size) sizes.push_back(size);
  const int64_t weight_count = c10::sum_integers(sizes);

  for (const at::ScalarType precision : {at::kFloat, at::kBFloat16}) {
    for (const Device& device : testing::kernel_devices(precision)) {
      const at::Tensor weights = gaussian({weight_count}, 1).to(device.options(precision));
      const std::vector<at::Tensor> parameters = weights.split_with_sizes(sizes);
      std::vector<at::Tensor> partials;
      std::vector<at::Tensor> sums;
      for (uint32_t i = 0; i < sizes.size(); ++i) {
        partials.push_back(gaussian({i % 3 == 2 ? 19 : 1, sizes[i]}, i).to(weights.options()));
        sums.push_back(partials.back().to(at::kDouble).sum(0));
      }
      GradientBuffer buffer(device, weights);
      for (const bool accumulates : {false, false, true}) {
        run_in_backward(buffer, accumulates, [&] {
          for (size_t i = sizes.size(); i-- > 0;) {
            buffer.compute_and_add(parameters[i], {partials[i]},
                                   [&] { return partials[i].clone(); });
          }
          buffer.finish_bucket(weights);
        });
      }
      EXPECT_LT(testing::relative_error(buffer.values(), at::cat(sums).mul(2)), 1e-6);
    }
  }
}

TEST(GradientBuffer, RejectsMissingAndRepeatedGradients) {
  const at::Tensor weights = gaussian({16}, 1);
  for (const std::vector<int>& offsets : {std::vector{0}, {8}, {0, 0}, {0, 8, 8}}) {
    GradientBuffer buffer({}, weights);
    for (const int offset : offsets) buffer.add(weights.narrow(0, offset, 8), gaussian({8}, 2));
    EXPECT_THROW(buffer.finish_bucket(weights), Error);
  }
}

}  // namespace
}  // namespace shape::device
