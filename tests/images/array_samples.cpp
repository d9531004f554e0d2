#include "images/array_samples.hpp"

#include <fmt/ranges.h>
#include <zlib.h>
#include <highfive/H5File.hpp>

#include "base/files.hpp"
#include "support/scratch_folder.hpp"

namespace shape::testing {

std::string npy_file(const std::string& type, const Shape& shape, const std::string& elements,
                     bool fortran_order) {
  const std::string header = fmt::format(
      "{{'descr': '{}', 'fortran_order': {}, 'shape': ({}{}), }}\n", type,
      fortran_order ? "True" : "False", fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
  return std::string("\x93NUMPY\1\0", 8) + bytes_of<uint16_t>({uint16_t(header.size())}) + header +
         elements;
}

std::string idx_file(const Shape& shape, const std::string& elements, char type) {
  std::string file = {0, 0, type, char(shape.size())};
  for (const int64_t length : shape) {
    for (const int shift : {24, 16, 8, 0}) file += char(length >> shift);
  }
  return file + elements;
}

std::string gzip_file(const std::string& bytes) {
  const ScratchFolder scratch;
  gzFile file = gzopen((scratch / "a.gz").c_str(), "wb");
  gzwrite(file, bytes.data(), bytes.size());
  gzclose(file);
  return read_file(scratch / "a.gz");
}

std::string zip_file(const std::vector<Member>& members) {
  const ScratchFolder scratch;
  write_tree(scratch / "a.zip", members);
  return read_file(scratch / "a.zip");
}

std::string hdf5_file(const std::vector<DataSet>& sets) {
  const ScratchFolder scratch;
  {
    HighFive::File file(scratch / "a.h5", HighFive::File::Create);
    for (const DataSet& set : sets) {
      const HighFive::DataSpace space(set.shape.begin(), set.shape.end());
      const HighFive::DataType type = space.getElementCount() == set.elements.size()
                                          ? HighFive::create_datatype<uint8_t>()
                                          : HighFive::create_datatype<float>();
      HighFive::DataSetCreateProps properties;
      if (!set.chunk.empty()) {
        properties.add(
            HighFive::Chunking(std::vector<hsize_t>(set.chunk.begin(), set.chunk.end())));
        properties.add(HighFive::Deflate(1));
      }
      file.createDataSet(set.name, space, type, properties).write_raw(set.elements.data(), type);
    }
  }
  return read_file(scratch / "a.h5");
}

}  // namespace shape::testing
