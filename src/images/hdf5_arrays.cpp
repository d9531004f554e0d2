#include "images/hdf5_arrays.hpp"

#include <algorithm>
#include <array>

#include <hdf5.h>
#include <highfive/H5File.hpp>

#include "base/error.hpp"

namespace shape::images {
namespace {

using Kind = ElementType::Kind;

/// Some file systems refuse locks.
struct NoLocks {
  static void apply(hid_t list) { H5Pset_file_locking(list, false, true); }
};

struct InMemory {
  std::string& bytes;

  void apply(hid_t list) const {
    H5Pset_fapl_core(list, 1 << 16, false);
    H5Pset_file_image(list, bytes.data(), bytes.size());
  }
};

/// The type that HDF5 converts a set's elements to. h5py stores booleans as an enumeration.
std::pair<ElementType, hid_t> type_in_memory(const HighFive::DataType& stored) {
  const size_t bytes = stored.getSize();
  switch (H5Tget_class(stored.getId())) {
    case H5T_FLOAT:
      if (bytes <= 4) return {{Kind::real, 4}, H5T_NATIVE_FLOAT};
      return {{Kind::real, 8}, H5T_NATIVE_DOUBLE};
    case H5T_INTEGER:
      if (bytes == 1 && H5Tget_sign(stored.getId()) == H5T_SGN_NONE) {
        return {{Kind::unsigned_integer, 1}, H5T_NATIVE_UINT8};
      }
      [[fallthrough]];
    case H5T_ENUM:
      return {{Kind::real, 8}, H5T_NATIVE_DOUBLE};
    default:
      return {{}, H5I_INVALID_HID};
  }
}

void check_storage(const HighFive::DataSet& set, const std::string& name) {
  const auto properties = set.getCreatePropertyList();
  const hid_t list = properties.getId();
  // The cache would not notice a change to those files.
  if (H5Pget_layout(list) == H5D_VIRTUAL || H5Pget_external_count(list) > 0) {
    throw InputError("{} is stored in other files; name those instead", name);
  }
  if (set.getStorageSize() == 0) throw InputError("nothing was ever written to {}", name);
  for (int i = 0; i < H5Pget_nfilters(list); ++i) {
    std::array<char, 64> filter{};
    if (H5Zfilter_avail(H5Pget_filter2(list, i, nullptr, nullptr, nullptr, filter.size() - 1,
                                       filter.data(), nullptr)) <= 0) {
      throw InputError("{} needs the filter \"{}\"; save it with gzip or uncompressed", name,
                       filter.data());
    }
  }
}

void visit_set(const HighFive::DataSet& set, const std::string& name, const VisitDataSet& visit) {
  const std::vector<size_t> shape = set.getDimensions();
  const auto type = type_in_memory(set.getDataType());
  Array array{.member = name, .type = type.first, .shape = {shape.begin(), shape.end()}};
  if (std::ranges::any_of(array.shape, [](int64_t length) { return length < 0; })) {
    throw InputError("the shape of {} is damaged", name);
  }
  if (hsize_t rows = 0; H5Pget_chunk(set.getCreatePropertyList().getId(), 1, &rows) > 0) {
    array.chunk_rows = std::clamp<hsize_t>(rows, 1, INT32_MAX);
  }
  visit(array, [&](const Slab& slab) {
    check_storage(set, name);
    const HighFive::DataSpace stored = set.getSpace();
    std::vector<hsize_t> start(shape.size());
    std::vector<hsize_t> extent(shape.begin(), shape.end());
    if (slab.axis >= 0) {
      start[slab.axis] = slab.first;
      extent[slab.axis] = slab.count;
      H5Sselect_hyperslab(stored.getId(), H5S_SELECT_SET, start.data(), nullptr, extent.data(),
                          nullptr);
    }
    const HighFive::DataSpace space(extent.begin(), extent.end());
    std::string elements(space.getElementCount() * type.first.bytes, '\0');
    if (H5Dread(set.getId(), type.second, space.getId(), stored.getId(), H5P_DEFAULT,
                elements.data()) < 0) {
      throw InputError("the data of {} are damaged", name);
    }
    return elements;
  });
}

/// Links to other files are not followed, and a set with several names is listed once.
std::vector<std::string> data_set_names(const HighFive::File& file) {
  const auto note = [](hid_t, const char* name, const H5O_info2_t* object, void* names) -> herr_t {
    if (object->type == H5O_TYPE_DATASET) {
      static_cast<std::vector<std::string>*>(names)->emplace_back(name);
    }
    return 0;
  };
  std::vector<std::string> names;
  if (H5Ovisit3(file.getId(), H5_INDEX_NAME, H5_ITER_INC, note, &names, H5O_INFO_BASIC) < 0) {
    throw InputError("its groups are damaged");
  }
  return names;
}

void visit_sets(const std::string& path, const auto& access, const VisitDataSet& visit) {
  const std::scoped_lock lock(hdf5_mutex());
  H5dont_atexit();  // as the store asks, which only counts before HDF5's first use
  H5Eset_auto(H5E_DEFAULT, nullptr, nullptr);
  try {
    HighFive::FileAccessProps properties;
    properties.add(access);
    const HighFive::File file(path, HighFive::File::ReadOnly, properties);
    for (const std::string& name : data_set_names(file)) {
      visit_set(file.getDataSet(name), name, visit);
    }
  } catch (const HighFive::Exception& error) {
    throw InputError("it is damaged, or is not HDF5: {}", error.what());
  }
}

}  // namespace

std::recursive_mutex& hdf5_mutex() {
  static std::recursive_mutex mutex;
  return mutex;
}

void visit_hdf5_file(const std::string& path, const VisitDataSet& visit) {
  visit_sets(path, NoLocks{}, visit);
}

void visit_hdf5_bytes(std::string bytes, const VisitDataSet& visit) {
  // HDF5 wants a name that no file has.
  visit_sets("/dev/null/archived", InMemory{bytes}, visit);
}

}  // namespace shape::images
