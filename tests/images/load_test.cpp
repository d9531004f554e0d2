#include "images/load.hpp"

#include <gmock/gmock.h>

#include "base/files.hpp"
#include "images/samples.hpp"
#include "support/refusal.hpp"
#include "support/scratch_folder.hpp"

namespace shape::images {
namespace {

using namespace shape::testing;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Kind = Member::Kind;

/// A file of one grey pixel, so that a set's pixels tell which files were read, in what order.
std::string dot(uint8_t shade) { return png_file(Image{1, 1, 1, {shade}}); }

class AnyContainer : public ::testing::TestWithParam<std::string> {
 protected:
  ImageSet load_tree(const std::vector<Member>& members, LoadOptions options = {.threads = 3}) {
    const ScratchFolder scratch;
    options.path = scratch / GetParam();
    write_tree(options.path, members);
    return load(options);
  }

  std::string warnings_from(const std::vector<Member>& members) {
    ::testing::internal::CaptureStderr();
    load_tree(members);
    return ::testing::internal::GetCapturedStderr();
  }
};

INSTANTIATE_TEST_SUITE_P(Load, AnyContainer, ::testing::Values("set", "set.tar.gz", "set.zip"));

TEST_P(AnyContainer, ReadsInBytewiseOrderOfPaths) {
  const ImageSet images = load_tree({{"été 1.png", dot(7)},
                                     {"a/deep/2.jpg", dot(5)},
                                     {"z.jpeg", dot(6)},
                                     {"a/deep/10.JPG", dot(4)},
                                     {"a.png", dot(3)},
                                     {"a b/x.PNG", dot(2)},
                                     {"Z.png", dot(1)}});
  EXPECT_EQ(images, (ImageSet{7, 1, 1, 1, {1, 2, 3, 4, 5, 6, 7}}));
}

TEST_P(AnyContainer, PassesOverClutter) {
  const ImageSet images = load_tree({{"./x.png", dot(1)},
                                     {"._x.png", "resource fork"},
                                     {".DS_Store", "junk"},
                                     {"__MACOSX/x.png", "junk"},
                                     {"a/.ipynb_checkpoints/x.png", dot(2)},
                                     {"train.bin", "tokens"},
                                     {"labels.csv", "x.png,cat"}});
  EXPECT_THAT(images.pixels, ElementsAre(1));
}

TEST_P(AnyContainer, ReadsOnlyTrainBesideTestImages) {
  for (const std::string root : {"", "wrap/", "wrap/again/"}) {
    for (const std::string other : {"test", "Val"}) {
      const std::vector<Member> members = {{"README", "text"},
                                           {root + other + "/a.png", "never decoded"},
                                           {root + "train/cat/a.png", dot(1)},
                                           {root + "train/dog/a.png", dot(2)}};
      EXPECT_THAT(load_tree(members).pixels, ElementsAre(1, 2));
    }
  }
}

TEST(TestImages, AreTheTestFolderOrElseTheValidationOne) {
  const auto loaded = [](const auto& load_split, const std::vector<Member>& members) {
    const ScratchFolder folder;
    write_tree(folder / "set", members);
    return load_split(LoadOptions{.path = folder / "set"});
  };
  const Member train{"train/a.png", dot(1)};
  const Member validation{"Val/a.png", dot(2)};
  const Member test{"test/a.png", dot(3)};
  EXPECT_THAT(loaded(load_test, {train, validation, test})->pixels, ElementsAre(3));
  EXPECT_THAT(loaded(load_test, {train, validation})->pixels, ElementsAre(2));
  EXPECT_FALSE(loaded(load_test, {train}));
  EXPECT_THAT(loaded(load_whole, {train, test}).pixels, ElementsAre(3, 1));
  EXPECT_NE(load_test({.path = "builtin", .limit = 1}), load({.path = "builtin", .limit = 1}));
}

TEST_P(AnyContainer, TakesTrainForAClassAmongVehicles) {
  EXPECT_THAT(load_tree({{"bus/a.png", dot(1)}, {"train/a.png", dot(2)}}).pixels,
              ElementsAre(1, 2));
}

TEST_P(AnyContainer, WarnsOfTestImagesDeeperDown) {
  EXPECT_THAT(warnings_from({{"cat/train/a.png", dot(1)}, {"dog/test/a.png", dot(2)}}),
              HasSubstr("dog/test/a.png"));
}

TEST_P(AnyContainer, FollowsLinksAndLeavesLoops) {
  const ImageSet images = load_tree({{".store/one.png", dot(1)},
                                     {".store/two", "../.elsewhere", Kind::symlink},
                                     {".elsewhere/two.png", dot(2)},
                                     {"a", ".store", Kind::symlink},
                                     {"b/loop", "..", Kind::symlink},
                                     {"b/x.png", "../c.png", Kind::symlink},
                                     {"c.png", dot(3)}});
  EXPECT_THAT(images.pixels, ElementsAre(1, 2, 3, 3));
}

TEST_P(AnyContainer, NamesABrokenLink) {
  const auto attempt = [&] { load_tree({{"a.png", dot(1)}, {"cats", "gone", Kind::symlink}}); };
  EXPECT_THAT(attempt, is_refused_with("/cats", "link"));
}

TEST_P(AnyContainer, DoesNotDropOtherFormatsSilently) {
  EXPECT_THAT(warnings_from({{"a.png", dot(1)}, {"b.WEBP", "RIFF"}}), HasSubstr("b.WEBP"));
  const auto attempt = [&] { load_tree({{"a.png", dot(1)}, {"b.bmp", "BM"}, {"c.tif", "II"}}); };
  EXPECT_THAT(attempt, is_refused_with("2 of the 3", "b.bmp", "convert"));
}

TEST_P(AnyContainer, RefusesATreeWithoutImages) {
  const auto attempt = [&] { load_tree({{"data_batch_1", "a pickle"}}); };
  EXPECT_THAT(attempt, is_refused_with("data.path", "no PNG or JPEG", "data_batch_1"));
}

TEST_P(AnyContainer, NamesTheSameBadImageOnAnyThreads) {
  std::vector<Member> members;
  for (int i = 10; i < 60; ++i) members.push_back({fmt::format("{}.png", i), i < 30 ? dot(i) : ""});
  const std::string slow_to_fail = png_file(noise(300, 300, 3, 1));
  members[20].content = slow_to_fail.substr(0, slow_to_fail.size() - 20);
  for (const int threads : {1, 8}) {
    EXPECT_THAT([&] { load_tree(members, {.threads = threads}); },
                is_refused_with("/30.png", "cut short"));
  }
}

TEST_P(AnyContainer, NeedsAResolutionForMixedSizes) {
  const std::vector<Member> members = {{"a.png", dot(9)}, {"b.jpg", jpeg_file(noise(4, 6, 3, 1))}};
  EXPECT_THAT([&] { load_tree(members); },
              is_refused_with("a.png is 1 × 1", "b.jpg is 6 × 4", "data.resolution"));
  const ImageSet images = load_tree(members, {.resolution = 2});
  ASSERT_THAT(images, ::testing::FieldsAre(2, 2, 2, 3, ::testing::_, false, ::testing::_));
  EXPECT_THAT(images.image(0), ::testing::Each(9));
}

TEST_P(AnyContainer, ReadsAMessyFolderOfPhotosAsItIsMeant) {
  const PngSpec palette{
      .colour_type = 3, .rows = {0}, .palette = {1, 2, 3}, .palette_alpha = {255}};
  const PngSpec sideways{.width = 2, .rows = {5, 6}, .exif = exif_with_orientation(8)};
  const ImageSet images =
      load_tree({{".DS_Store", "junk"},
                 {"a cat/._1.png", "resource fork"},
                 {"a cat/1 grey.JPG", jpeg_file(Image{2, 3, 1, Bytes(6, 80)})},
                 {"a cat/2 clear.png", png_file(Image{1, 1, 4, {9, 9, 9, 0}})},
                 {"a cat/old/3 palette.png", png_file(palette)},
                 {"été/4 deep.png", png_file(PngSpec{.depth = 16, .rows = {64, 64}})},
                 {"été/5 cyan.jpeg", jpeg_file(Image{1, 1, 4, {0, 255, 255, 255}})},
                 {"été/6 turned.png", png_file(sideways)}},
                {.resolution = 1, .labels = true});
  EXPECT_THAT(images.pixels,
              ElementsAre(80, 80, 80, 255, 255, 255, 1, 2, 3, 64, 64, 64, 0, 255, 255, 6, 6, 6));
  EXPECT_THAT(images.labels, ElementsAre(0, 0, 0, 1, 1, 1));
}

TEST_P(AnyContainer, SpreadsALimitAndDecodesNothingElse) {
  std::vector<Member> members(9);
  for (int i = 0; i < 9; ++i) members[i] = {fmt::format("{}.png", i), i % 3 == 0 ? dot(i) : "bad"};
  EXPECT_THAT(load_tree(members, {.limit = 3}).pixels, ElementsAre(0, 3, 6));
  EXPECT_EQ(load_tree({{"a.png", dot(1)}}, {.limit = 5}).count, 1);
}

TEST_P(AnyContainer, IsGreyOnlyIfEveryImageIs) {
  std::vector<Member> members = {{"a.png", dot(1)}, {"b.png", png_file(Image{1, 1, 3, {2, 2, 2}})}};
  EXPECT_EQ(load_tree(members), (ImageSet{2, 1, 1, 1, {1, 2}}));
  members.push_back({"c.png", png_file(Image{1, 1, 3, {3, 3, 4}})});
  members.push_back({"d.png", dot(5)});
  EXPECT_THAT(load_tree(members).pixels, ElementsAre(1, 1, 1, 2, 2, 2, 3, 3, 4, 5, 5, 5));
}

TEST_P(AnyContainer, GivesTheSameSetOnAnyThreads) {
  std::vector<Member> members;
  ImageSet expected{100, 7, 5, 3};
  for (int i = 100; i < 200; ++i) {
    const Image image = noise(7, 5, i < 150 ? 1 : 3, i);
    members.push_back({fmt::format("{}.png", i), png_file(image)});
    for (const uint8_t value : image.pixels) {
      expected.pixels.insert(expected.pixels.end(), 3 / image.channels, value);
    }
  }
  for (const int threads : {1, 2, 8}) EXPECT_EQ(load_tree(members, {.threads = threads}), expected);
}

TEST(Load, ReadsHardLinksInTarFiles) {
  const ScratchFolder scratch;
  write_tree(scratch / "set.tar",
             {{"./c.png", dot(1)}, {"./b.png", dot(2)}, {"./a.png", "./c.png", Kind::hard_link}});
  EXPECT_THAT(load({.path = scratch / "set.tar"}).pixels, ElementsAre(1, 2, 1));
}

TEST(Load, RefusesAnArchiveCutShort) {
  const ScratchFolder scratch;
  for (const std::string name : {"set.tar", "set.tar.gz", "set.tar.xz", "set.zip"}) {
    write_tree(scratch / name, {{"a.png", dot(1)}, {"b.png", png_file(noise(200, 200, 3, 1))}});
    std::filesystem::resize_file(scratch / name, 100'000);
    EXPECT_THAT([&] { load({.path = scratch / name, .limit = 1}); }, is_refused_with(name));
  }
}

TEST(Load, RefusesAZipMemberWithTheWrongChecksum) {
  const ScratchFolder scratch;
  write_tree(scratch / "set.zip", {{"a.png", dot(1)}});
  std::string zip = read_file(scratch / "set.zip");
  zip[zip.find("PK\x07\x08") + 4] ^= 1;
  zip[zip.find("PK\x01\x02") + 16] ^= 1;
  publish_bytes(scratch / "set.zip", zip);
  EXPECT_THAT([&] { load({.path = scratch / "set.zip"}); }, is_refused_with("a.png", "CRC"));
}

TEST(Load, ExplainsAWrongPath) {
  const ScratchFolder scratch;
  EXPECT_THAT([&] { load({.path = scratch / "cifar-10"}); },
              is_refused_with("data.path", "cifar-10", "No such file", "cifar10"));
  publish_bytes(scratch / "one.png", dot(1));
  EXPECT_THAT([&] { load({.path = scratch / "one.png"}); },
              is_refused_with("one.png", "not a folder"));
}

TEST(Load, RefusesAbsurdSizesBeforeDecoding) {
  EXPECT_THAT([] { load({.path = "builtin", .resolution = 100'000}); },
              is_refused_with("data.resolution", "12247"));

  const ScratchFolder scratch;
  std::vector<Member> members(100'000, {"", "0.png", Kind::hard_link});
  for (size_t i = 0; i < members.size(); ++i) members[i].name = fmt::format("{}.png", i);
  members[0] = {"0.png", "never decoded"};
  write_tree(scratch / "set.tar.gz", members);
  EXPECT_THAT([&] { load({.path = scratch / "set.tar.gz", .resolution = 12'000}); },
              is_refused_with("14400.0 GB", "data.resolution", "data.limit"));

  write_tree(scratch / "set", {{"big.png", ""}});
  std::filesystem::resize_file(scratch / "set/big.png", 1'500'000'000);
  EXPECT_THAT([&] { load({.path = scratch / "set"}); }, is_refused_with("big.png", "1 GB"));
}

}  // namespace
}  // namespace shape::images
