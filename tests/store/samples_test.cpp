#include <gmock/gmock.h>
#include <highfive/H5File.hpp>

#include "store/measurements.hpp"
#include "support/scratch_folder.hpp"

namespace shape::store {
namespace {

using ::testing::ElementsAre;

TEST(Samples, KeepFloatsAndLabels) {
  const testing::ScratchFolder folder;
  const auto pair_from = [](int first) {
    const float values[] = {-1e6F * first, 0.5};
    const auto* bytes = reinterpret_cast<const uint8_t*>(values);
    return images::ImageSet{2, 1, 1, 1, {bytes, bytes + sizeof values}, true, {first, 7}};
  };
  int stretches = 0;
  write_samples(folder / "samples.h5", {}, 4, [&] { return pair_from(++stretches); });
  EXPECT_EQ(read_samples(folder / "samples.h5", 2, 2), pair_from(2));

  const HighFive::File file(folder / "samples.h5");
  std::vector<double> values(4);
  file.getDataSet("images").read_raw(values.data());
  EXPECT_THAT(values, ElementsAre(-1e6, 0.5, -2e6, 0.5));
  EXPECT_THAT(file.getDataSet("labels").read<std::vector<int>>(), ElementsAre(1, 7, 2, 7));
}

}  // namespace
}  // namespace shape::store
