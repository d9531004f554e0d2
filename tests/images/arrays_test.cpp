#include <cmath>
#include <cstring>
#include <numeric>

#include <gmock/gmock.h>

#include "images/array_samples.hpp"
#include "images/load.hpp"
#include "support/refusal.hpp"
#include "support/scratch_folder.hpp"

namespace shape::images {
namespace {

using namespace shape::testing;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Members = std::vector<Member>;

ImageSet noise_set(int count, int height, int width, int channels) {
  return {count, height, width, channels, noise(count * height, width, channels, 1).pixels};
}

std::vector<float> floats_in(const ImageSet& set) {
  EXPECT_TRUE(set.floats);
  std::vector<float> values(set.pixels.size() / 4);
  std::memcpy(values.data(), set.pixels.data(), set.pixels.size());
  return values;
}

/// The set's bytes with the last of `axes` changing fastest.
std::string ordered(const ImageSet& set, std::string_view axes) {
  const Shape lengths = {set.count, set.height, set.width, set.channels};
  std::string bytes(set.pixels.size(), '\0');
  for (size_t i = 0; i < bytes.size(); ++i) {
    const size_t area = set.height * set.width;
    const size_t place[] = {i / set.channels / area, i / set.channels / set.width % set.height,
                            i / set.channels % set.width, i % set.channels};
    size_t at = 0;
    for (const char letter : axes) {
      const size_t axis = std::string_view("NHWC").find(letter);
      at = at * lengths[axis] + place[axis];
    }
    bytes[at] = set.pixels[i];
  }
  return bytes;
}

std::string bytes_npy(const Shape& shape, char value = 0) {
  const auto size = std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
  return npy_file("|u1", shape, std::string(size, value));
}

std::string labels_npy(const std::vector<int64_t>& labels) {
  return npy_file("<i8", {std::ssize(labels)}, bytes_of(labels));
}

class Arrays : public ::testing::Test {
 protected:
  /// Writes a new folder or archive, and returns options for `inside` it.
  LoadOptions tree(const Members& members, const std::string& inside = "",
                   const std::string& extension = "") {
    const std::string root = scratch_ / (std::to_string(trees_++) + extension);
    write_tree(root, members);
    return {.path = root + inside, .threads = 3};
  }

  LoadOptions file(const std::string& name, const std::string& bytes,
                   const std::string& hints = "") {
    return tree({{name, bytes}}, '/' + name + hints);
  }

  static auto loading(const LoadOptions& options) {
    return [=] { load(options); };
  }

  static LoadOptions labelled(LoadOptions options, int64_t limit = 0) {
    options.labels = true;
    options.limit = limit;
    return options;
  }

  static Shape size_of(const LoadOptions& options) {
    const ImageSet set = load(options);
    return {set.count, set.height, set.width, set.channels};
  }

 private:
  ScratchFolder scratch_;
  int trees_ = 0;
};

TEST_F(Arrays, GiveTheSameSetAsPicturesInEveryContainerAndOrder) {
  const ImageSet set = noise_set(6, 5, 7, 3);
  const std::string nhwc = ordered(set, "NHWC");
  const std::string nchw = ordered(set, "NCHW");
  const std::string npy = npy_file("|u1", {6, 5, 7, 3}, nhwc);
  const std::string hdf5 = hdf5_file({{"a/b", {6, 3, 5, 7}, nchw, {4, 2, 5, 3}}});
  Members pictures;
  Members singles;
  Members shards;
  for (int i = 0; i < 6; ++i) {
    const std::string name = std::to_string(i);
    pictures.push_back(
        {name + ".png", png_file(Image{5, 7, 3, {set.image(i).begin(), set.image(i).end()}})});
    singles.push_back({name + ".npy", npy_file("|u1", {3, 5, 7}, nchw.substr(i * 105, 105))});
    if (i % 2 == 0)
      shards.push_back({name + ".npy", npy_file("|u1", {2, 5, 7, 3}, nhwc.substr(i * 105, 210))});
  }
  const LoadOptions reference = tree(pictures);
  ASSERT_EQ(load(reference), set);
  for (LoadOptions options :
       {file("a.npy", npy),
        file("12:30.NPY", npy),
        file("a.npy.gz", gzip_file(npy)),
        file("a.npy", npy_file("|u1", {6, 3, 5, 7}, nchw)),
        file("a.npy", npy_file("|u1", {6, 5, 7, 3}, ordered(set, "CWHN"), true)),
        file("a.npy", npy_file("|u1", {6, 3, 5, 7}, ordered(set, "WHCN"), true)),
        file("a.npy", npy_file("|u1", {5, 7, 3, 6}, ordered(set, "HWCN")), ":HWCN"),
        file("a.npy", npy_file("|u1", {6, 105}, nhwc), ":5x7x3"),
        file("a.npy", npy_file("|u1", {6, 105}, ordered(set, "CHWN"), true), ":3x5x7"),
        file("a.idx", idx_file({6, 5, 7, 3}, nhwc)),
        file("a.npz", zip_file({{"arr_0.npy", npy}})),
        file("a.h5", hdf5),
        file("a.h5", hdf5, ":/a/b:NCHW"),
        file("a.h5", hdf5_file({{"X", {5, 7, 3, 6}, ordered(set, "HWCN")}}), ":HWCN"),
        tree({{"a.h5", hdf5}}, "", ".tar.gz"),
        tree({{"a.npz", zip_file({{"x.npy", npy}})}}, "", ".zip"),
        tree(singles),
        tree(singles, "", ".zip"),
        tree(shards),
        tree(shards, "", ".tar")}) {
    SCOPED_TRACE(options.path);
    EXPECT_EQ(load(options), set);
    EXPECT_FALSE(load_test(options));
    options.limit = options.resolution = 4;
    EXPECT_EQ(load(options), load({.path = reference.path, .resolution = 4, .limit = 4}));
  }
}

TEST_F(Arrays, ThatAreLargeComeInBlocks) {
  const ImageSet set = noise_set(2300, 64, 64, 1);
  const std::string npy = npy_file("|u1", {2300, 64, 64}, bytes_of(set.pixels));
  for (LoadOptions options : {file("a.npy", npy), tree({{"a.npy", npy}}, "", ".tar")}) {
    EXPECT_TRUE(load(options) == set);
    options.limit = 23;
    EXPECT_TRUE(std::ranges::equal(load(options).image(22), set.image(2200)));
  }
}

TEST_F(Arrays, OfAnyOtherTypeKeepTheirValues) {
  const auto read = [&](const std::string& type, std::string elements) {
    const int size = type[2] - '0';
    for (auto at = elements.begin(); type[0] == '>' && at != elements.end(); at += size) {
      std::reverse(at, at + size);
    }
    const int64_t count = elements.size() / size;
    return floats_in(load(file("a.npy", npy_file(type, {count, 1, 1}, elements))));
  };
  for (const std::string order : {"<", ">"}) {
    EXPECT_THAT(read(order + "i2", bytes_of<int16_t>({-300, 7})), ElementsAre(-300, 7));
    EXPECT_THAT(read(order + "u2", bytes_of<uint16_t>({65535})), ElementsAre(65535));
    EXPECT_THAT(read(order + "i4", bytes_of<int32_t>({-70000})), ElementsAre(-70000));
    EXPECT_THAT(read(order + "u4", bytes_of<uint32_t>({1U << 31})), ElementsAre(0x1p31));
    EXPECT_THAT(read(order + "i8", bytes_of<int64_t>({-(1LL << 40)})), ElementsAre(-0x1p40));
    EXPECT_THAT(read(order + "u8", bytes_of<uint64_t>({1ULL << 63})), ElementsAre(0x1p63));
    EXPECT_THAT(read(order + "f2", bytes_of<uint16_t>({0x3C00, 0xC100, 0x7BFF, 0x0001, 0x0400})),
                ElementsAre(1, -2.5, 65504, 0x1p-24, 0x1p-14));
    EXPECT_THAT(read(order + "f4", bytes_of<float>({-1e30F, 0.1F})), ElementsAre(-1e30F, 0.1F));
    EXPECT_THAT(read(order + "f8", bytes_of<double>({101325.5})), ElementsAre(101325.5));
  }
  EXPECT_THAT(read("|i1", bytes_of<int8_t>({-128})), ElementsAre(-128));
  EXPECT_THAT(read("|b1", {0, 1}), ElementsAre(0, 1));
  EXPECT_THAT(floats_in(load(file("a.idx", idx_file({1, 1, 1}, {1, 2}, 0x0B)))), ElementsAre(258));
  EXPECT_THAT(floats_in(load(file("a.h5", hdf5_file({{"u", {1, 1, 1}, bytes_of<float>({-4})}})))),
              ElementsAre(-4));
}

TEST_F(Arrays, OfWideLevelsArePicturesOnRequest) {
  const std::string levels = npy_file("<i8", {2, 1, 1}, bytes_of<int64_t>({0, 255}));
  ::testing::internal::CaptureStderr();
  EXPECT_THAT(floats_in(load(file("a.npy", levels))), ElementsAre(0, 255));
  EXPECT_THAT(::testing::internal::GetCapturedStderr(), HasSubstr(":pixels"));
  EXPECT_EQ(load(file("a.npy", levels, ":pixels")), (ImageSet{2, 1, 1, 1, {0, 255}}));
  const std::string beyond = npy_file("<i8", {2, 1, 1}, bytes_of<int64_t>({0, 256}));
  EXPECT_THAT(loading(file("a.npy", beyond, ":pixels")), is_refused_with("a.npy[1, 0, 0] is 256"));
}

TEST_F(Arrays, NameAnElementThatIsNotFinite) {
  const auto with = [&](double value, bool fortran_order) {
    std::vector<double> values(2 * 3 * 4 * 5);
    values[((1 * 3 + 2) * 4 + 0) * 5 + 3] = value;
    return loading(file("a.npy", npy_file("<f8", {2, 3, 4, 5}, bytes_of(values), fortran_order)));
  };
  EXPECT_THAT(with(NAN, false), is_refused_with("a.npy[1, 2, 0, 3] is nan"));
  EXPECT_THAT(with(-INFINITY, true), is_refused_with("a.npy[1, 0, 1, 4] is -inf"));
  EXPECT_THAT(with(1e39, false), is_refused_with("1e+39", "float32"));
  EXPECT_THAT(loading(file("a.npy", npy_file("<f2", {1, 1, 1}, {0, 0x7E}))),
              is_refused_with("nan"));
}

TEST_F(Arrays, HaveTheirAxesGuessedOnlyWhereThatIsClear) {
  const auto one = [&](const Shape& shape, const std::string& hints = "") {
    return file("a.npy", bytes_npy(shape), hints);
  };
  EXPECT_THAT(size_of(one({9, 4, 8, 8})), ElementsAre(9, 8, 8, 4));
  EXPECT_THAT(size_of(one({9, 16, 16, 7})), ElementsAre(9, 16, 16, 7));
  EXPECT_THAT(size_of(one({9, 6, 10})), ElementsAre(9, 6, 10, 1));
  for (const Shape& shape : {Shape{9, 8, 8, 8}, {9, 8, 16, 32}, {9, 512, 8, 8}}) {
    EXPECT_THAT(loading(one(shape)), is_refused_with("(9, ", ":NCHW or :NHWC"));
    EXPECT_THAT(size_of(one(shape, ":NCHW")), ElementsAre(9, shape[2], shape[3], shape[1]));
  }
  EXPECT_THAT(loading(one({32, 32, 3})), is_refused_with(":NHW", ":HWC"));
  EXPECT_THAT(loading(one({9, 784})), is_refused_with(":28x28"));
  EXPECT_THAT(size_of(one({9, 784}, ":28x28")), ElementsAre(9, 28, 28, 1));
  EXPECT_THAT(loading(one({9, 784}, ":28x27")), is_refused_with("(N, 756)"));
  EXPECT_THAT(loading(one({9, 8, 8}, ":NCHW")), is_refused_with("does not fit"));
  EXPECT_THAT(loading(one({9, 513, 1, 1}, ":NCHW")), is_refused_with("512 channels"));
  EXPECT_THAT(loading(one({9, 2, 3, 8, 8})), is_refused_with("two to four axes"));
  EXPECT_THAT(loading(one({0, 8, 8})), is_refused_with("no images"));
  EXPECT_THAT(loading(one({9, 0, 8})), is_refused_with("empty"));

  const auto two = [&](const Shape& first, const Shape& second, const std::string& hints = "") {
    return tree({{"a.npy", bytes_npy(first)}, {"b.npy", bytes_npy(second)}}, hints);
  };
  EXPECT_THAT(size_of(two({6, 7, 2}, {6, 7, 2})), ElementsAre(2, 6, 7, 2));
  EXPECT_THAT(size_of(two({6, 7}, {6, 7})), ElementsAre(2, 6, 7, 1));
  EXPECT_THAT(size_of(two({16, 8, 8}, {5, 8, 8})), ElementsAre(21, 8, 8, 1));
  EXPECT_THAT(loading(two({16, 8, 8}, {16, 8, 8})), is_refused_with(":NHW", ":CHW"));
  EXPECT_THAT(size_of(two({16, 8, 8}, {16, 8, 8}, ":CHW")), ElementsAre(2, 8, 8, 16));
  EXPECT_THAT(loading(two({2, 8, 8}, {4, 8, 8})), is_refused_with("a.npy has 2", "b.npy has 4"));
}

TEST_F(Arrays, AreChosenByWellKnownNamesOrByTheUser) {
  const Members rivals = {{"u.npy", bytes_npy({1, 1, 1}, 1)}, {"v.npy", bytes_npy({2, 1, 1}, 2)}};
  EXPECT_THAT(loading(file("a.npz", zip_file(rivals))),
              is_refused_with("u (1, 1, 1), v (2, 1, 1)", ":u"));
  EXPECT_THAT(load(file("a.npz", zip_file(rivals), ":v")).pixels, ElementsAre(2, 2));
  EXPECT_THAT(loading(file("a.npz", zip_file(rivals), ":w")), is_refused_with("called w", "v (2"));
  const Members masked = {{"images.npy", bytes_npy({1, 1, 1}, 1)},
                          {"masks.npy", bytes_npy({1, 1, 1})}};
  EXPECT_THAT(load(file("a.npz", zip_file(masked))).pixels, ElementsAre(1));
  ::testing::internal::CaptureStderr();
  EXPECT_THAT(load(tree(masked)).pixels, ElementsAre(1));
  EXPECT_THAT(::testing::internal::GetCapturedStderr(), HasSubstr("masks.npy"));
}

TEST_F(Arrays, ComeWithTestImagesAndLabelsAsKerasAndMnistHaveThem) {
  const Members keras = {{"x_test.npy", bytes_npy({2, 1, 1}, 9)},
                         {"x_train.npy", npy_file("|u1", {3, 1, 1}, {1, 2, 3})},
                         {"y_test.npy", labels_npy({0, 1})},
                         {"y_train.npy", npy_file("|i1", {3, 1}, {7, -1, 7})}};
  const std::string train = idx_file({3, 1, 1}, {1, 2, 3});
  const Members mnist = {{"raw/t10k-images-idx3-ubyte.gz", gzip_file(idx_file({2, 1, 1}, {9, 9}))},
                         {"raw/t10k-labels-idx1-ubyte.gz", gzip_file(idx_file({2}, {0, 1}))},
                         {"raw/train-images-idx3-ubyte", train},
                         {"raw/train-images-idx3-ubyte.gz", gzip_file(train)},
                         {"raw/train-labels-idx1-ubyte.gz", gzip_file(idx_file({3}, {5, 4, 5}))}};
  const std::string hdf5 = hdf5_file({{"train/images", {3, 1, 1}, {1, 2, 3}},
                                      {"train/labels", {3}, bytes_of<float>({1, 0, 1})},
                                      {"val/images", {2, 1, 1}, {9, 9}}});
  const ImageSet expected{3, 1, 1, 1, {1, 2, 3}, false, {1, 0, 1}};
  for (const LoadOptions& options : {file("a.npz", zip_file(keras)), tree(keras), tree(mnist),
                                     tree(mnist, "", ".tar"), file("a.h5", hdf5)}) {
    SCOPED_TRACE(options.path);
    EXPECT_EQ(load(labelled(options)), expected);
    EXPECT_THAT(load(options).labels, ElementsAre());
    EXPECT_THAT(load_test(options)->pixels, ElementsAre(9, 9));
    EXPECT_EQ(load_whole(options).count, 5);
  }
  EXPECT_EQ(load(labelled(tree(mnist, "/raw/train-images-idx3-ubyte.gz"))), expected);
  EXPECT_EQ(load(labelled(tree(keras, "/x_train.npy"))), expected);
}

TEST_F(Arrays, OfDownsampledImageNetAreFlatPlanesWithLabelsFromOne) {
  const ImageSet set = noise_set(2, 32, 32, 3);
  const auto batch = [&](const std::vector<int64_t>& labels) {
    return zip_file({{"data.npy", npy_file("|u1", {2, 3072}, ordered(set, "NCHW"))},
                     {"labels.npy", labels_npy(labels)},
                     {"mean.npy", npy_file("<f8", {3072}, std::string(8 * 3072, '\0'))}});
  };
  const Members batches = {{"train_data_batch_1.npz", batch({3, 1})},
                           {"train_data_batch_2.npz", batch({2, 3})},
                           {"val_data.npz", batch({1, 1})}};
  ImageSet twice = set;
  twice.append(set);
  twice.labels = {2, 0, 1, 2};
  for (const char* extension : {"", ".zip"}) {
    EXPECT_TRUE(load(labelled(tree(batches, "", extension))) == twice);
    EXPECT_TRUE(load_test(tree(batches, "", extension)) == set);
  }
}

TEST_F(Arrays, AndPicturesTakeClassesFromTheirFolders) {
  for (const auto& [extension, bytes] :
       {std::pair{".png", png_file(noise(2, 2, 1, 1))}, std::pair{".npy", bytes_npy({2, 2})}}) {
    Members members;
    for (const std::string name : {"w/test/ant/1", "w/train/cat/1", "w/train/cat/deep/2",
                                   "w/train/cat 2/1", "w/train/dog/1"}) {
      members.push_back({name + extension, bytes});
    }
    EXPECT_THAT(load(labelled(tree(members))).labels, ElementsAre(1, 0, 0, 2));
    EXPECT_THAT(load(labelled(tree(members, "", ".zip"), 2)).labels, ElementsAre(1, 0));
    members.push_back({std::string("w/train/loose") + extension, bytes});
    EXPECT_THAT(loading(labelled(tree(members))), is_refused_with("data.labels", "loose"));
  }
}

TEST_F(Arrays, SayWhatIsWrongWithTheirLabels) {
  const auto with = [&](Members members, const std::string& hints = "") {
    members.push_back({"x.npy", bytes_npy({2, 1, 1})});
    return labelled(file("a.npz", zip_file(members), hints));
  };
  EXPECT_THAT(loading(with({})), is_refused_with("data.labels", "no class"));
  EXPECT_THAT(loading(with({{"y.npy", labels_npy({1, 2, 3})}})),
              is_refused_with("(3)", "2 images"));
  EXPECT_THAT(loading(with({{"y.npy", labels_npy({1, 1})}})), is_refused_with("the same"));
  EXPECT_THAT(loading(with({{"y.npy", npy_file("<f4", {2}, bytes_of<float>({1, 0.5}))}})),
              is_refused_with("y[1] is 0.5"));
  const Members two = {{"y.npy", labels_npy({1, 2})}, {"labels.npy", labels_npy({2, 1})}};
  EXPECT_THAT(loading(with(two)), is_refused_with(":labels=NAME"));
  EXPECT_THAT(load(with(two, ":labels=y")).labels, ElementsAre(0, 1));
}

TEST_F(Arrays, OfObjectsAndPicklesAreRefused) {
  const std::string pickle = "cos\nsystem\n(S'false'\ntR.";
  for (const LoadOptions& options :
       {file("a.npy", npy_file("|O", {}, pickle)), file("a.npy", npy_file("|O", {9, 8, 8}, pickle)),
        file("a.npz", zip_file({{"x.npy", npy_file("|O", {9}, pickle)}})), file("a.pkl", pickle)}) {
    EXPECT_THAT(loading(options), is_refused_with("pickle", "never loaded"));
  }
  EXPECT_THAT(loading(file("a.npy", pickle)), is_refused_with("not a .npy file"));
  EXPECT_THAT(loading(file("a.npy", npy_file("<c8", {1, 1, 1}, "12345678"))),
              is_refused_with("neither"));
}

TEST_F(Arrays, ThatAreDamagedAreNamed) {
  const std::string elements = bytes_of(noise_set(9, 20, 20, 1).pixels);
  const std::string npy = npy_file("|u1", {9, 20, 20}, elements);
  const std::string npz = zip_file({{"x.npy", npy}});
  for (const Member& whole : Members{{"a.npy", npy},
                                     {"a.npy.gz", gzip_file(npy)},
                                     {"a.npz", npz},
                                     {"a.idx", idx_file({9, 20, 20}, elements)},
                                     {"a.h5", hdf5_file({{"x", {9, 20, 20}, elements}})}}) {
    for (const size_t size : {0, 9, 40, 3000}) {
      EXPECT_THAT(loading(file(whole.name, whole.content.substr(0, size))),
                  is_refused_with(whole.name))
          << size;
    }
  }
  for (Member flipped : Members{{"a.npy.gz", gzip_file(npy)}, {"a.npz", npz}}) {
    flipped.content[2000] ^= 1;
    EXPECT_THAT(loading(file(flipped.name, flipped.content)),
                is_refused_with(flipped.name, "damaged"));
  }
  const std::string boast = gzip_file(npy_file("<f8", {1LL << 40, 1LL << 40, 8}, ""));
  EXPECT_THAT(loading(file("a.npy.gz", boast)), is_refused_with("claims", "limit"));
}

TEST_F(Arrays, OfFloatsResizeWithoutClipping) {
  std::vector<float> values;
  for (int i = 0; i < 8 * 12; ++i)
    values.insert(values.end(), {101325, i % 12 < 6 ? -900.F : 900.F});
  LoadOptions options = file("a.npy", npy_file("<f4", {1, 8, 12, 2}, bytes_of(values)));
  options.resolution = 20;
  values = floats_in(load(options));
  ASSERT_EQ(values.size(), 20 * 20 * 2);
  for (size_t i = 0; i < values.size(); i += 2) EXPECT_EQ(values[i], 101325);
  for (int x = 0; x < 20; ++x) EXPECT_NEAR(values[2 * x + 1], -values[2 * (19 - x) + 1], 0.01);
  EXPECT_LT(std::ranges::min(values), -950);
}

TEST_F(Arrays, GiveWayToPicturesButNotToAPreview) {
  Members members = {{"a.npy", bytes_npy({3, 20, 20})}, {"0.png", png_file(noise(1, 1, 1, 1))}};
  EXPECT_EQ(load(tree(members)).width, 20);
  for (int i = 1; i < 10; ++i) members.push_back({fmt::format("{}.png", i), members[1].content});
  EXPECT_EQ(load(tree(members)).width, 1);
}

}  // namespace
}  // namespace shape::images
