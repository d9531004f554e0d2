#include "base/files.hpp"

#include <fstream>

#include <gmock/gmock.h>

#include "base/error.hpp"
#include "support/scoped_environment.hpp"
#include "support/scratch_folder.hpp"

namespace shape {
namespace {

namespace fs = std::filesystem;

TEST(Publish, AFailedWriteLeavesTheEarlierVersionAndNothingElse) {
  const testing::ScratchFolder folder;
  publish_bytes(folder / "file", "old");
  const auto fail_midway = [&](const fs::path& sibling) {
    std::ofstream(sibling) << "half";
    EXPECT_EQ(read_file(folder / "file"), "old");
    throw Error("disk full");
  };
  EXPECT_THROW(publish(folder / "file", fail_midway), Error);
  EXPECT_EQ(read_file(folder / "file"), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 1);
}

TEST(Publish, OnlyTheFirstRivalSucceeds) {
  const testing::ScratchFolder folder;
  EXPECT_TRUE(publish_if_absent(folder / "file", "first"));
  EXPECT_FALSE(publish_if_absent(folder / "file", "second"));
  EXPECT_EQ(read_file(folder / "file"), "first");
}

TEST(Publish, ReportsAnErrorThatOnlyTheWritingDescriptorReceives) {
  const testing::ScratchFolder directory;
  publish_bytes(directory / "file", "old");
  const testing::ScopedEnvironmentVariable fault("SHAPE_INJECTED_FAULT", "fsync");
  EXPECT_THAT([&] { publish_bytes(directory / "file", "new"); },
              ::testing::ThrowsMessage<Error>(::testing::HasSubstr("file: Disk quota exceeded")));
  EXPECT_EQ(read_file(directory / "file"), "old");
}

TEST(PublishLink, CopiesOnceWhereLinksAcrossDirectoriesFail) {
  const testing::ScratchFolder directory;
  const fs::path source = directory / "subdirectory/source";
  const fs::path name = directory / "name";
  const testing::ScopedEnvironmentVariable fault("SHAPE_INJECTED_FAULT", "link");
  for (const char last_character : {'a', 'b'}) {
    const std::string content = std::string(200'000, 'x') + last_character;
    publish_bytes(source, content);
    publish_link(name, source);
    EXPECT_TRUE(read_file(name) == content);
    EXPECT_FALSE(fs::equivalent(name, source));
  }
  fs::create_hard_link(name, directory / "first_copy");
  publish_link(name, source);
  EXPECT_TRUE(fs::equivalent(name, directory / "first_copy"));
}

TEST(HasSameContent, IsFalseForAMissingFileOrAPrefix) {
  const testing::ScratchFolder directory;
  publish_bytes(directory / "short", "ab");
  publish_bytes(directory / "long", "abc");
  EXPECT_FALSE(has_same_content(directory / "short", directory / "long"));
  EXPECT_FALSE(has_same_content(directory / "short", directory / "missing"));
  EXPECT_FALSE(has_same_content(directory / "missing", directory / "missing"));
}

}  // namespace
}  // namespace shape
