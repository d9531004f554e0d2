#include <sys/resource.h>

#include <gmock/gmock.h>
#include <png.h>
#include <zlib.h>

#include "base/files.hpp"
#include "images/container.hpp"
#include "images/decode.hpp"
#include "images/load.hpp"
#include "images/samples.hpp"
#include "support/refusal.hpp"
#include "support/scratch_folder.hpp"

namespace shape::images {
namespace {

namespace fs = std::filesystem;
using namespace shape::testing;
using ::testing::ElementsAre;
using Kind = Member::Kind;

std::string dot(uint8_t shade) { return png_file(Image{1, 1, 1, {shade}}); }

/// In a child process, whose peak of memory is its own.
void expect_to_take_under_100_mb(const std::function<void()>& work) {
  const auto peak_kilobytes = [] {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
  };
  const auto measure = [&] {
    const long before = peak_kilobytes();
    work();
    std::_Exit(::testing::Test::HasFailure() || peak_kilobytes() - before > 100'000 ? 1 : 0);
  };
  EXPECT_EXIT(measure(), ::testing::ExitedWithCode(0), "");
}

/// Each folder has two links to the one before, so the last stands for 2^levels of the first.
std::vector<Member> doubling_links(int levels) {
  std::vector<Member> members = {{"10/a.png", dot(1)}};
  for (int i = 10; i < 10 + levels; ++i) {
    for (const char* name : {"x", "y"}) {
      members.push_back(
          {fmt::format("{}/{}", i + 1, name), fmt::format("../{}", i), Kind::symlink});
    }
  }
  return members;
}

class Limits : public ::testing::Test {
 protected:
  std::string written(const std::string& name, const std::vector<Member>& members) const {
    write_tree(scratch / name, members);
    return scratch / name;
  }

  std::string zip_claiming(const std::string& member, uint32_t size) const {
    std::string zip = read_file(written("set.zip", {{member, dot(1)}}));
    zip.replace(zip.find("PK\x01\x02") + 24, 4, reinterpret_cast<const char*>(&size), 4);
    publish_bytes(scratch / "set.zip", zip);
    return scratch / "set.zip";
  }

  const ScratchFolder scratch;
};

TEST_F(Limits, ArchivesWriteNothingWhateverTheirNames) {
  const ScratchFolder outside;
  const auto listing = [](const fs::path& folder) {
    return std::vector<fs::path>(fs::recursive_directory_iterator(folder), {});
  };
  const fs::path usual = fs::current_path();
  fs::create_directory(outside / "here");
  fs::current_path(outside / "here");
  for (const char* name : {"in/set.tar", "in/set.zip"}) {
    fs::create_directory(scratch / "in");
    const std::string path = written(name, {{"../up.png", dot(1)},
                                            {outside / "absolute.png", dot(2)},
                                            {".door", outside.path(), Kind::symlink},
                                            {".door/through.png", dot(3)},
                                            {"z.png", "../up.png", Kind::symlink}});
    const auto before = listing(scratch.path());
    EXPECT_THAT(load({.path = path}).pixels, ::testing::UnorderedElementsAre(1, 2, 1));
    EXPECT_EQ(listing(scratch.path()), before);
    EXPECT_THAT(listing(outside.path()), ElementsAre(outside / "here"));
  }
  fs::current_path(usual);
}

TEST_F(Limits, LinksDoNotLeadOutOfAnArchive) {
  publish_bytes(scratch / "private.png", dot(2));
  for (const Kind kind : {Kind::symlink, Kind::hard_link}) {
    for (const fs::path& target : {scratch / "private.png", fs::path("private.png")}) {
      const std::string path = written("set.tar", {{"a.png", dot(1)}, {"b.png", target, kind}});
      EXPECT_THAT([&] { load({.path = path}); }, is_refused_with("b.png", "link"));
    }
  }
}

TEST_F(Limits, AnArchiveStartsNoProgram) {
  const std::string ran = scratch / "ran";
  publish_bytes(scratch / "lrzip", fmt::format("#!/bin/sh\n: > '{}'\n", ran));
  fs::permissions(scratch / "lrzip", fs::perms::owner_all);
  publish_bytes(scratch / "set.tar", std::string("LRZI\0\6", 6) + std::string(1024, 'x'));
  const std::string usual = std::getenv("PATH");
  setenv("PATH", scratch.path().c_str(), 1);
  EXPECT_THROW(load({.path = scratch / "set.tar"}), InputError);
  setenv("PATH", usual.c_str(), 1);
  EXPECT_FALSE(fs::exists(ran));
}

TEST_F(Limits, AnArchiveThatClaimsToExpandEnormouslyIsRefusedUnread) {
  const std::string path = zip_claiming("a.png", 2'000'000'000);
  EXPECT_THAT([&] { load({.path = path}); }, is_refused_with("set.zip", "1 GB", "expand"));
}

TEST_F(Limits, AnArchiveMayExpandInProportionToItsSize) {
  const Member zeros{"zeros", std::string(4'000'000, '\0')};
  const Member photo{"a.png", png_file(noise(100, 100, 3, 1))};
  for (const char* name : {"set.tar.gz", "set.tar.bz2", "set.zip"}) {
    const auto list = [&](const std::vector<Member>& members) {
      return open_archive(written(name, members), {.bytes = 1000})->list();
    };
    EXPECT_THAT([&] { list({zeros}); }, is_refused_with(name, "expand"));
    EXPECT_EQ(list({zeros, photo}).size(), 2);
  }
}

TEST_F(Limits, AnArchiveThatUnderstatesItsContentsIsStoppedAsItExpands) {
  // The first member becomes a pax header, by which the second is an empty sparse file.
  std::string tar = read_file(written(
      "set.tar", {{"z", "21 GNU.sparse.size=0\n"}, {"zeros", std::string(4'000'000, '\0')}}));
  constexpr int kTypeByte = 156;
  tar[0] -= 'x' - tar[kTypeByte];  // keeps the checksum
  tar[kTypeByte] = 'x';
  const fs::path path = scratch / "set.tar.gz";
  gzFile file = gzopen(path.c_str(), "wb");
  gzwrite(file, tar.data(), tar.size());
  gzclose(file);
  EXPECT_EQ(open_archive(path)->list().at(0).size, 0);
  EXPECT_THAT([&] { open_archive(path, {.bytes = 1000})->list(); }, is_refused_with("expand"));
}

TEST_F(Limits, AnArchiveHasSoManyEntriesAtMost) {
  const std::string path = written("set.zip", {{"a", ""}, {"b", ""}, {"c", ""}});
  EXPECT_EQ(open_archive(path, {.entries = 3})->list().size(), 3);
  EXPECT_THAT([&] { open_archive(path, {.entries = 2})->list(); }, is_refused_with("2 entries"));
}

TEST_F(Limits, LinksCannotMultiplyWithoutEnd) {
  for (const char* name : {"few", "few.tar"}) {
    EXPECT_EQ(load({.path = written(name, doubling_links(5))}).count, 63);
  }
  const std::string archive = written("many.tar.gz", doubling_links(30));
  EXPECT_THAT([&] { open_archive(archive, {.bytes = 1000})->list(); }, is_refused_with("expand"));
  EXPECT_THAT([&] { open_archive(archive, {.entries = 999})->list(); }, is_refused_with("entries"));
  const std::string folder = written("many", doubling_links(30));
  EXPECT_THAT([&] { load({.path = folder}); }, is_refused_with("many/1", "10000 paths"));
}

TEST_F(Limits, AChainOfLinksEndsAfterForty) {
  const auto chain = [&](int links) {
    std::vector<Member> members = {{fmt::format("{}.png", 10 + links), dot(1)}};
    for (int i = 10; i < 10 + links; ++i) {
      members.push_back({fmt::format("{}.png", i), fmt::format("{}.png", i + 1), Kind::symlink});
    }
    return load({.path = written("set.tar", members)});
  };
  EXPECT_EQ(chain(40).count, 41);
  EXPECT_THAT([&] { chain(41); }, is_refused_with("10.png", "link"));
}

TEST_F(Limits, PathsInArchivesAreNoLongerThanOnDisk) {
  std::string folders;
  while (folders.size() < 4090) folders += "d/";
  EXPECT_EQ(load({.path = written("set.tar", {{folders + "ab.png", dot(1)}})}).count, 1);
  for (const Member& member :
       {Member{folders + "abc.png", dot(1)}, Member{"a.png", folders + "abc.png", Kind::symlink},
        Member{"a.png", folders + "abc.png", Kind::hard_link}}) {
    EXPECT_THAT([&] { load({.path = written("set.tar", {member})}); },
                is_refused_with("4096 bytes in a path"));
  }
}

TEST_F(Limits, ALargeMemberIsReadWhole) {
  const Image image = noise(2400, 2400, 1, 1);
  for (const char* name : {"set.tar", "set.zip"}) {
    EXPECT_TRUE(load({.path = written(name, {{"a.png", png_file(image)}})}).pixels == image.pixels);
  }
}

TEST_F(Limits, SizesThatAnArchiveOnlyClaimsTakeNoMemory) {
  for (const char* member : {"a.png", "data_batch_1.bin"}) {
    const std::string path = zip_claiming(member, 3073 * 100'000);
    expect_to_take_under_100_mb(
        [&] { EXPECT_THAT([&] { load({.path = path}); }, is_refused_with("cannot read")); });
  }
}

TEST_F(Limits, MixedSizesAreRefusedBeforeTheSetTakesMemory) {
  std::vector<Member> members(300);
  for (size_t i = 0; i < members.size(); ++i) members[i] = {fmt::format("{}.png", i), dot(1)};
  members[0].content = jpeg_file(noise(600, 600, 3, 1));
  const std::string path = written("set", members);
  expect_to_take_under_100_mb(
      [&] { EXPECT_THAT([&] { load({.path = path}); }, is_refused_with("differ in size")); });
}

TEST_F(Limits, PixelsThatAFileCannotHoldAreRefusedFromItsHeader) {
  const auto png_claiming = [](uint32_t side) {
    std::string file = dot(1);
    for (const int at : {16, 20}) png_save_uint_32(reinterpret_cast<png_bytep>(&file[at]), side);
    return with_png_checksums(file);
  };
  EXPECT_THAT([&] { decode(png_claiming(12'000)); }, is_refused_with("cannot hold 12000 × 12000"));
  EXPECT_THAT([&] { decode(png_claiming(13'000)); }, is_refused_with("150 million"));
  EXPECT_THROW(decode(png_claiming(INT32_MAX)), InputError);

  std::string jpeg = jpeg_file(noise(8, 8, 3, 1));
  jpeg.replace(jpeg.find("\xFF\xC0") + 5, 4, "\x2E\xE0\x2E\xE0");
  EXPECT_THAT([&] { decode(jpeg); }, is_refused_with("cannot hold 12000 × 12000"));
}

TEST_F(Limits, TheMostCompressibleImagesAreStillRead) {
  constexpr int kSide = 4000;
  const PngSpec bits{.height = kSide, .width = kSide, .depth = 1, .rows = Bytes(kSide * kSide / 8)};
  EXPECT_EQ(decode(png_file(bits)).width, kSide);
  for (const auto coding : {JpegCoding::progressive, JpegCoding::arithmetic}) {
    EXPECT_EQ(decode(jpeg_file(blank_image(kSide, kSide, 1), "", coding)).width, kSide);
  }
}

TEST_F(Limits, TextInAPngIsNotExpanded) {
  std::string file = png_file(PngSpec{.rows = {7}, .comment = std::string(7'000'000, 'x')});
  const size_t start = file.find("zTXt") - 4;
  const std::string chunk = file.substr(start, file.find("IDAT") - 4 - start);
  for (int i = 0; i < 50; ++i) file.insert(start, chunk);
  expect_to_take_under_100_mb([&] { EXPECT_THAT(decode(file).pixels, ElementsAre(7)); });
}

TEST_F(Limits, AJpegHasFiveHundredScansAtMost) {
  // Of the six scans, the first can be repeated without harm.
  std::string file = jpeg_file(noise(8, 8, 1, 1), "", JpegCoding::progressive);
  const size_t start = file.find("\xFF\xDA");
  const std::string scan = file.substr(start, file.find("\xFF\xC4", start) - start);
  for (int scans = 6; scans < 500; ++scans) file.insert(start, scan);
  EXPECT_EQ(decode(file).width, 8);
  EXPECT_THAT([&] { decode(file.insert(start, scan)); }, is_refused_with("500 scans"));
}

}  // namespace
}  // namespace shape::images
