#include "images/decoded.hpp"

#include <sys/resource.h>

#include <cmath>
#include <csignal>
#include <fstream>
#include <future>

#include <gmock/gmock.h>

#include "base/files.hpp"
#include "images/array_samples.hpp"
#include "support/refusal.hpp"
#include "support/scratch_folder.hpp"

namespace shape::images {
namespace {

namespace fs = std::filesystem;
using namespace shape::testing;
using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::FloatNear;
using ::testing::HasSubstr;
using ::testing::SizeIs;

ImageSet copy_of(const Decoded& set) {
  ImageSet copy = set.form;
  copy.pixels.assign(set.pixels.get(), set.pixels.get() + copy.count * copy.image_bytes());
  return copy;
}

/// A folder whose last picture is its first in colour. Its notes make it worth caching.
class Cache : public ::testing::Test {
 protected:
  Cache() {
    write_tree(source, {{"a/1.png", png_file(noise(4, 6, 1, 1))},
                        {"a/2.png", png_file(noise(4, 6, 1, 2))},
                        {"b/3.png", png_file(noise(4, 6, 3, 3))},
                        {"b/4.webp", ""},
                        {"notes", ""}});
    fs::resize_file(source / "notes", 5'000'000);
  }

  std::vector<fs::path> cached(std::string_view start = "full") const {
    std::vector<fs::path> files;
    for (const fs::path& file : fs::recursive_directory_iterator(scratch / "cache")) {
      if (file.filename().native().starts_with(start)) files.push_back(file);
    }
    return files;
  }

  /// Returns the warnings.
  std::string expect_right_set() const {
    const ImageSet expected = load(options);
    ::testing::internal::CaptureStderr();
    const Decoded set = decoded(options);
    std::string warnings = ::testing::internal::GetCapturedStderr();
    EXPECT_EQ(copy_of(set), expected);
    EXPECT_EQ(set.fingerprint, fingerprint(expected));
    return warnings;
  }

  static void age(const fs::path& file, std::chrono::hours time) {
    fs::last_write_time(file, fs::last_write_time(file) - time);
  }

  const ScratchFolder scratch;
  const fs::path source = scratch / "set";
  LoadOptions options{.path = source, .cache = scratch / "cache", .threads = 2, .labels = true};
};

TEST_F(Cache, DecodesOnceAndRepeatsItsWarnings) {
  const ImageSet expected = load(options);
  EXPECT_THAT(expect_right_set(), HasSubstr("4.webp"));

  const fs::path picture = source / "a/1.png";
  const auto time = fs::last_write_time(picture);
  std::fstream(picture) << "no longer a picture";
  fs::last_write_time(picture, time);
  ::testing::internal::CaptureStderr();
  EXPECT_EQ(copy_of(decoded(options)), expected);
  EXPECT_THAT(::testing::internal::GetCapturedStderr(), HasSubstr("4.webp"));
  for (int pass = 0; pass < 2; ++pass) {
    const Decoded small = decoded(options, 2);
    EXPECT_EQ(copy_of(small), shrink(expected, 2));
    EXPECT_EQ(small.fingerprint, fingerprint(expected));
  }
  EXPECT_THAT(cached("shrunk-2"), SizeIs(1));
  EXPECT_THAT([&] { decoded(options, 4); }, is_refused_with("6 × 4", "factor of 4"));
}

TEST_F(Cache, IsClosedToOtherUsers) {
  expect_right_set();
  EXPECT_EQ(fs::status(cached().at(0)).permissions(),
            fs::perms::owner_read | fs::perms::owner_write);
}

TEST_F(Cache, NoticesChangesAndDropsWhatIsOutdated) {
  const Decoded held = decoded(options);
  const ImageSet first = load(options);
  fs::rename(source / "a/2.png", source / "b/2.png");
  expect_right_set();
  const auto time = fs::last_write_time(source / "a/1.png");
  publish_bytes(source / "a/1.png", png_file(noise(4, 6, 3, 4)));
  fs::last_write_time(source / "a/1.png", time);
  expect_right_set();
  publish_bytes(source / "a/1.png", png_file(noise(4, 6, 3, 5)));
  fs::last_write_time(source / "a/1.png", time + 1s);
  expect_right_set();
  EXPECT_THAT(cached(), SizeIs(1));
  EXPECT_EQ(copy_of(held), first);

  options.labels = false;
  expect_right_set();
  options.limit = 2;
  expect_right_set();
  options.resolution = 2;
  expect_right_set();
  EXPECT_THAT(cached(), SizeIs(4));
}

TEST_F(Cache, KeepsWhatAnotherMachineUsesUntilThatIsLongAgo) {
  decoded(options);
  const fs::path old = cached().at(0).parent_path();
  for (const char* name : {"used-on-another", "partial-killed", "partial-alive"}) {
    publish_bytes(old / name, "");
  }
  age(old / "partial-killed", 24h);
  age(source / "notes", 1h);
  decoded(options);
  EXPECT_THAT(cached(), SizeIs(2));
  EXPECT_THAT(cached("partial"), ElementsAre(old / "partial-alive"));
  age(old / "used-on-another", 31 * 24h);
  decoded(options);
  EXPECT_FALSE(fs::exists(old));
}

TEST_F(Cache, ReplacesADamagedFile) {
  decoded(options);
  const fs::path file = cached().at(0);
  const std::string sound = read_file(file);
  std::vector<std::string> damaged = {"", sound.substr(0, 100), sound.substr(1), sound + '\0'};
  for (const size_t at : {size_t{0}, size_t{220}, sound.size() - 16, sound.size() - 1}) {
    damaged.emplace_back(sound)[at] ^= 1;
  }
  for (const std::string& bytes : damaged) {
    std::ofstream(file, std::ios::binary) << bytes;
    EXPECT_THAT(expect_right_set(), HasSubstr("damaged"));
    EXPECT_EQ(read_file(file), sound);
  }
}

TEST_F(Cache, ServesRivalsAtOnce) {
  std::vector<std::future<Decoded>> rivals(6);
  for (auto& rival : rivals)
    rival = std::async(std::launch::async, [&] { return decoded(options); });
  for (auto& rival : rivals) EXPECT_EQ(copy_of(rival.get()), load(options));
  EXPECT_THAT(cached(), SizeIs(1));
  EXPECT_THAT(cached("partial"), SizeIs(0));
}

TEST_F(Cache, ThatCannotBeWrittenGivesWayToMemory) {
  const ImageSet expected = load(options);
  const auto fill_up = [&] {
    std::signal(SIGXFSZ, SIG_IGN);
    bool right = true;
    for (rlimit limit{0, RLIM_INFINITY}; limit.rlim_cur < 300; limit.rlim_cur += 50) {
      setrlimit(RLIMIT_FSIZE, &limit);
      right = right && copy_of(decoded(options)) == expected;
    }
    std::_Exit(right && cached().empty() && cached("partial").empty() ? 0 : 1);
  };
  EXPECT_EXIT(fill_up(), ::testing::ExitedWithCode(0), "");

  options.cache = source / "notes";
  EXPECT_THAT(expect_right_set(), HasSubstr("into memory"));
}

TEST_F(Cache, RefusesASetThatFitsNowhere) {
  const std::string bytes = npy_file("|u1", {1'000'000, 1, 1}, std::string(1'000'000, 'x'));
  publish_bytes(scratch / "a.npy", bytes);
  const LoadOptions vast{.path = scratch / "a.npy", .cache = options.cache, .resolution = 12'000};
  EXPECT_THAT([&] { decoded(vast); },
              is_refused_with("144000.0 GB", "free", "of memory", "data.limit"));
}

TEST_F(Cache, IsLeftAloneBySmallSets) {
  fs::remove(source / "notes");
  expect_right_set();
  options.path = "builtin";
  options.limit = 20;
  expect_right_set();
  EXPECT_FALSE(fs::exists(options.cache));
}

TEST_F(Cache, KeepsEachChannelsMeanAndDeviationFromBeforeShrinking) {
  // The integers below n have the variance (n² - 1) / 12.
  constexpr int kPoints = 5 * 8 * 8;
  std::vector<float> values;
  for (int i = 0; i < kPoints; ++i) values.insert(values.end(), {float(i), 0.1F, 1e7F + i % 2 * 4});
  fs::remove_all(source / "b");
  publish_bytes(source / "a.npy", npy_file("<f4", {5, 8, 8, 3}, bytes_of(values)));
  options.labels = false;
  for (int pass = 0; pass < 2; ++pass) {
    const Decoded set = decoded(options, 2);
    EXPECT_THAT(set.mean, ElementsAre(159.5, 0.1F, 1e7 + 2));
    EXPECT_THAT(set.deviation,
                ElementsAre(FloatNear(std::sqrt((kPoints * kPoints - 1) / 12.0), 1e-4),
                            FloatNear(1e-6, 1e-9), 2));
    const auto* first = reinterpret_cast<const float*>(set.pixels.get());
    EXPECT_THAT(std::span(first, 3), ElementsAre((0 + 1 + 8 + 9) / 4.0, 0.1F, 1e7 + 2));
  }
}

}  // namespace
}  // namespace shape::images
