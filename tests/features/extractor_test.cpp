#include "features/extractor.hpp"

#include <future>

#include <gmock/gmock.h>

#include "support/devices.hpp"
#include "support/refusal.hpp"
#include "support/scratch_folder.hpp"
#include "support/weights.hpp"

// tests/parity compares the values with those of torch-fidelity and transformers.
namespace shape::features {
namespace {

using namespace shape::testing;

struct Network {
  const char* name;
  decltype(&write_tiny_dinov2) write;
  decltype(&load_inception) load;
  std::vector<int64_t> widths;
};

class Extractors : public ::testing::TestWithParam<Network> {
 protected:
  Extractors() { GetParam().write(weights); }

  const ScratchFolder scratch;
  const std::filesystem::path weights = scratch / "weights";
};

INSTANTIATE_TEST_SUITE_P(
    Of, Extractors,
    ::testing::Values(Network{"Inception", write_random_inception, load_inception, {2048, 2023}},
                      Network{"Dinov2",
                              write_tiny_dinov2,
                              [](c10::Device where, const std::filesystem::path& file) {
                                return load_dinov2(where, file, 16);
                              },
                              {128}}),
    [](const auto& test) { return test.param.name; });

TEST_P(Extractors, GiveEachPictureItsOwnRowWhateverTheBatchThreadOrDevice) {
  const at::Tensor grey = gaussian({5, 6, 9, 1}, 1).sigmoid().mul(255).to(at::kByte);
  const auto reference = GetParam().load(at::kCPU, weights);
  const std::vector<at::Tensor> tables = (*reference)(grey);
  ASSERT_EQ(tables.size(), GetParam().widths.size());

  for (const device::Device& device : kernel_devices()) {
    const auto extractor = GetParam().load(device.where, weights);
    const at::Tensor colour = grey.slice(0, 3).expand({-1, -1, -1, 3}).to(device.where);
    const std::vector<at::Tensor> last_two =
        std::async(std::launch::async, [&] { return (*extractor)(colour); }).get();
    for (size_t i = 0; i < tables.size(); ++i) {
      EXPECT_THAT(tables[i].sizes(), ::testing::ElementsAre(5, GetParam().widths[i]));
      EXPECT_LT(relative_error(last_two[i], tables[i].slice(0, 3)), 2e-5);
      EXPECT_GT(relative_error(tables[i][0], tables[i][1]), 0.01);
      EXPECT_NO_THROW(last_two[i].mul_(2));  // they are ordinary tensors
    }
  }
  EXPECT_THAT((*reference)(grey.slice(0, 0, 0))[0].sizes(),
              ::testing::ElementsAre(0, GetParam().widths[0]));
  EXPECT_THROW((*reference)(grey.to(at::kFloat)), Error);
  EXPECT_THROW((*reference)(grey.expand({-1, -1, -1, 2})), Error);
}

TEST_P(Extractors, RefuseACutOffOrMissingFile) {
  const auto load = [&] { GetParam().load(at::kCPU, weights); };
  std::filesystem::resize_file(weights, std::filesystem::file_size(weights) / 8);
  EXPECT_THAT(load, is_refused_with(weights.string(), "cut off"));
  std::filesystem::remove(weights);
  EXPECT_THAT(load, is_refused_with(weights.string()));
}

}  // namespace
}  // namespace shape::features
