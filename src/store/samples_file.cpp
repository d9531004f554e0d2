#include "store/hdf5.hpp"
#include "store/measurements.hpp"

namespace shape::store {
namespace fs = std::filesystem;
namespace {

// Any bytes are valid pixels, so damage would otherwise only show as a wrong score.
struct Checksum {
  static void apply(hid_t list) { H5Pset_fletcher32(list); }
};

std::vector<size_t> extent(const images::ImageSet& images) {
  return {size_t(images.count), size_t(images.height), size_t(images.width),
          size_t(images.channels)};
}

HighFive::DataType pixel_type(bool floats) {
  return floats ? HighFive::create_datatype<float>() : HighFive::create_datatype<uint8_t>();
}

void create_checked(HighFive::Group& root, const std::string& name,
                    const std::vector<size_t>& shape, const HighFive::DataType& type,
                    size_t chunk_rows) {
  std::vector<hsize_t> chunk(shape.begin(), shape.end());
  chunk[0] = std::min(shape[0], chunk_rows);
  HighFive::DataSetCreateProps checked;
  checked.add(HighFive::Chunking(chunk));
  checked.add(Checksum{});
  root.createDataSet(name, HighFive::DataSpace(shape), type, checked);
}

}  // namespace

void write_samples(const fs::path& file, const TargetHeader& header, int64_t count,
                   const std::function<images::ImageSet()>& next) {
  write_target(file, header, [&](HighFive::Group& root) {
    for (int64_t written = 0; written < count;) {
      const images::ImageSet stretch = next();
      if (written == 0) {
        std::vector<size_t> whole = extent(stretch);
        whole[0] = count;
        create_checked(root, "images", whole, pixel_type(stretch.floats), 8);
        if (!stretch.labels.empty()) {
          create_checked(root, "labels", {whole[0]}, HighFive::create_datatype<int>(), 1024);
        }
      }
      root.getDataSet("images")
          .select({size_t(written), 0, 0, 0}, extent(stretch))
          .write_raw(stretch.pixels.data(), pixel_type(stretch.floats));
      if (!stretch.labels.empty()) {
        root.getDataSet("labels")
            .select({size_t(written)}, {stretch.labels.size()})
            .write(stretch.labels);
      }
      written += stretch.count;
    }
  });
}

int64_t count_samples(const fs::path& file) {
  int64_t count = 0;
  read_hdf5(file, [&](const HighFive::Group& root) {
    count = root.getDataSet("images").getDimensions().at(0);
  });
  return count;
}

images::ImageSet read_samples(const fs::path& file, int64_t first, int64_t count) {
  images::ImageSet images;
  read_hdf5(file, [&](const HighFive::Group& root) {
    const HighFive::DataSet all = root.getDataSet("images");
    const std::vector<size_t> shape = all.getDimensions();
    images = {count, int(shape.at(1)), int(shape.at(2)), int(shape.at(3))};
    images.floats = all.getDataType().getClass() == HighFive::DataTypeClass::Float;
    images.pixels.resize(count * images.image_bytes());
    all.select({size_t(first), 0, 0, 0}, extent(images))
        .read_raw(images.pixels.data(), pixel_type(images.floats));
    if (root.exist("labels")) {
      root.getDataSet("labels").select({size_t(first)}, {size_t(count)}).read(images.labels);
    }
  });
  return images;
}

}  // namespace shape::store
