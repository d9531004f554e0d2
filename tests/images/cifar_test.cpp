#include <algorithm>

#include <gmock/gmock.h>

#include "images/load.hpp"
#include "images/samples.hpp"
#include "support/refusal.hpp"
#include "support/scratch_folder.hpp"

namespace shape::images {
namespace {

using namespace shape::testing;

ImageSet noise_set(int count) { return {count, 32, 32, 3, noise(count * 32, 32, 3, 1).pixels}; }

std::string records(const ImageSet& images, int first, int count, const std::string& labels) {
  std::string bytes;
  for (int i = first; i < first + count; ++i) {
    bytes += labels;
    for (int c = 0; c < 3; ++c) {
      for (int p = 0; p < 1024; ++p) bytes += images.image(i)[3 * p + c];
    }
  }
  return bytes;
}

TEST(Cifar, ReadsTheFiveTrainingBatchesInOrder) {
  const ImageSet images = noise_set(15);
  std::vector<Member> members = {{"batches/test_batch.bin", records(images, 0, 3, {1})},
                                 {"batches/readme.html", "<html>"}};
  for (const int batch : {3, 1, 5, 2, 4}) {
    members.push_back({fmt::format("batches/data_batch_{}.bin", batch),
                       records(images, 3 * (batch - 1), 3, {9})});
  }
  const ScratchFolder cache;
  write_tree(cache / "cifar-10-binary.tar.gz", members);
  write_tree(cache / "unpacked", members);
  EXPECT_EQ(load({.path = "cifar10", .cache = cache.path(), .threads = 2}), images);
  EXPECT_EQ(load({.path = cache / "cifar-10-binary.tar.gz"}), images);
  EXPECT_EQ(load({.path = cache / "unpacked"}), images);
  EXPECT_EQ(load({.path = cache / "unpacked/batches", .resolution = 16}).width, 16);
  EXPECT_EQ(load_test({.path = "cifar10", .cache = cache.path()}), noise_set(3));
}

TEST(Cifar, ReadsOneLongBatchWithOrWithoutALimit) {
  const ImageSet images = noise_set(1100);
  const std::vector<Member> members = {{"c/train.bin", records(images, 0, 1100, {19, 99})},
                                       {"c/test.bin", records(images, 0, 1, {0, 0})}};
  const ScratchFolder cache;
  write_tree(cache / "cifar-100-binary.tar.gz", members);
  write_tree(cache / "unpacked", members);
  for (const std::string& path : {std::string("cifar100"), (cache / "unpacked").string()}) {
    EXPECT_TRUE(load({.path = path, .cache = cache.path(), .threads = 3}) == images);
    EXPECT_EQ(load_test({.path = path, .cache = cache.path()}), noise_set(1));
    for (const int limit : {2, 100}) {
      const ImageSet few = load({.path = path, .cache = cache.path(), .limit = limit});
      ASSERT_EQ(few.count, limit);
      for (int i = 0; i < limit; ++i) {
        EXPECT_TRUE(std::ranges::equal(few.image(i), images.image(i * 1100 / limit)));
      }
    }
  }
}

TEST(Cifar, GivesItsFineLabelsOnRequest) {
  const ImageSet image = noise_set(1);
  const ScratchFolder scratch;
  write_tree(scratch / "10",
             {{"data_batch_1.bin", records(image, 0, 1, {9}) + records(image, 0, 1, {2})}});
  write_tree(scratch / "100", {{"train.bin", records(image, 0, 1, {19, 99})}});
  EXPECT_THAT(load({.path = scratch / "10", .labels = true}).labels, ::testing::ElementsAre(9, 2));
  EXPECT_THAT(load({.path = scratch / "100", .labels = true}).labels, ::testing::ElementsAre(99));
}

TEST(Cifar, SaysHowToFetchWhatIsMissing) {
  const ScratchFolder cache;
  EXPECT_THAT([&] { load({.path = "cifar10", .cache = cache.path()}); },
              is_refused_with("shape fetch cifar10", "network", cache.path().string()));
}

TEST(Cifar, NamesWhatIsWrongWithItsFiles) {
  const auto loading = [](const std::vector<Member>& members) {
    return [=] {
      const ScratchFolder scratch;
      write_tree(scratch / "set", members);
      load({.path = scratch / "set"});
    };
  };
  const std::string record = records(noise_set(1), 0, 1, {0});
  EXPECT_THAT(loading({{"data_batch_1.bin", record + "x"}}),
              is_refused_with("data_batch_1.bin", "3074 bytes"));
  EXPECT_THAT(loading({{"train.bin", record}, {"fine_label_names.txt", "apple"}}),
              is_refused_with("train.bin", "CIFAR-100"));
  EXPECT_THAT(loading({{"data_batch_1.bin", records(noise_set(1), 0, 1, {10})}}),
              is_refused_with("data_batch_1.bin", "label 10"));
  EXPECT_THAT(loading({{"a/data_batch_1.bin", record}, {"b/data_batch_1.bin", record}}),
              is_refused_with("two CIFAR sets"));
}

}  // namespace
}  // namespace shape::images
