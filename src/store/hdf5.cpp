#include "store/hdf5.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <map>
#include <mutex>

#include "base/files.hpp"
#include "images/hdf5_arrays.hpp"

namespace shape::store {
namespace fs = std::filesystem;
using HighFive::Group;
namespace {

// A published file never changes, so locks protect nothing, and some file systems refuse them.
struct NoLocks {
  static void apply(hid_t list) { H5Pset_file_locking(list, false, true); }
};

// Otherwise data is written as its set closes, where a failure is not reported and ruins HDF5's
// state.
struct NoWriteCache {
  static void apply(hid_t list) {
    H5Pset_sieve_buf_size(list, 0);
    H5Pset_cache(list, 0, 0, 0, 1);
  }
};

/// -1 on an error.
int get_descriptor(const HighFive::File& file) {
  void* handle = nullptr;
  return H5Fget_vfd_handle(file.getId(), H5P_DEFAULT, &handle) < 0 ? -1
                                                                   : *static_cast<int*>(handle);
}

/// HDF5 crashes, sooner or later, after it has failed to close a file. So a file that is being
/// given up finishes its writes in memory.
void abandon(const HighFive::File& file) {
  const int memory = memfd_create("abandoned", MFD_CLOEXEC);
  dup2(memory, get_descriptor(file));
  close(memory);
}

/// Returns false on an error, which HighFive's destructor would only log.
bool close_checked(std::optional<HighFive::File>& file) {
  const hid_t id = file->getId();
  H5Iinc_ref(id);
  file.reset();
  return H5Fclose(id) >= 0;
}

HighFive::File open(const fs::path& path, HighFive::File::AccessMode mode) {
  H5dont_atexit();  // its exit handler would crash on a file that it could not close
  H5Eset_auto(H5E_DEFAULT, nullptr, nullptr);
  HighFive::FileAccessProps access;
  access.add(NoLocks{});
  if (mode != HighFive::File::ReadOnly) access.add(NoWriteCache{});
  return HighFive::File(path.string(), mode, access);
}

std::string remedy(const fs::path& path) {
  const std::map<fs::path, std::string_view> stages = {
      {"model.h5", "target"},        {"metrics.h5", "target"}, {"samples.h5", "sample"},
      {"evaluation.h5", "evaluate"}, {"spectra", "hessian"},   {"transfer.h5", "transfer"}};
  const fs::path target = path.parent_path().parent_path().filename();
  if (target.string().starts_with("imported-") &&
      (path.filename() == "model.h5" || path.filename() == "metrics.h5")) {
    return ". Delete its folder, and `shape import` makes it again";
  }
  const bool is_spectrum = path.parent_path().filename() == "spectra";
  const auto stage = stages.find(is_spectrum ? "spectra" : path.filename());
  return stage == stages.end()
             ? ""
             : fmt::format(". Delete it, and --stage {} makes it again", stage->second);
}

}  // namespace

void write_hdf5(const fs::path& path, const Provenance& provenance,
                const std::function<void(HighFive::Group&)>& fill) {
  publish(path, [&](const fs::path& sibling) {
    const std::scoped_lock lock(images::hdf5_mutex());
    errno = 0;
    std::optional<HighFive::File> file;
    try {
      file = open(sibling, HighFive::File::Truncate);
      HighFive::Group root = file->getGroup("/");
      root.createAttribute("format_version", kFormatVersion);
      root.createAttribute("settings", to_toml(provenance.settings));
      root.createAttribute("data_fingerprint", provenance.data);
      if (provenance.is_float_data) root.createAttribute("float_data", 1);
      fill(root);
      // Failures must surface before the file is closed, while it can still be abandoned.
      file->flush();
      if (!sync_descriptor(get_descriptor(*file))) throw HighFive::FileException("fsync failed");
    } catch (const HighFive::Exception& error) {
      const std::string cause = errno != 0 ? std::strerror(errno) : error.what();
      if (file) abandon(*file);
      throw Error("cannot write {}: {}", path.string(), cause);
    }
    if (!close_checked(file))
      throw Error("cannot write {}: {}", path.string(), std::strerror(errno));
  });
}

Provenance read_hdf5(const fs::path& path,
                     const std::function<void(const HighFive::Group&)>& read) {
  const std::scoped_lock lock(images::hdf5_mutex());
  try {
    const HighFive::File file = open(path, HighFive::File::ReadOnly);
    const HighFive::Group root = file.getGroup("/");
    if (const int version = attribute<int>(root, "format_version"); version > kFormatVersion) {
      throw InputError("{} has format_version {}, but this SHAPE reads up to {}; use a newer one",
                       path.string(), version, kFormatVersion);
    }
    read(root);
    return {from_toml(attribute<std::string>(root, "settings"), path.string()),
            attribute<std::string>(root, "data_fingerprint"), root.hasAttribute("float_data")};
  } catch (const HighFive::Exception& error) {
    throw Damaged("{} is damaged or unreadable: {}{}", path.string(), error.what(), remedy(path));
  }
}

void write_arrays(Group& root, const std::string& name, const NamedArrays& arrays) {
  Group group = root.createGroup(name);
  for (const auto& [key, array] : arrays) {
    const std::vector<size_t> shape(array.shape.begin(), array.shape.end());
    group.createDataSet<float>(key, HighFive::DataSpace(shape)).write_raw(array.values.data());
  }
}

NamedArrays read_arrays(const Group& root, const std::string& name) {
  const Group group = root.getGroup(name);
  NamedArrays arrays;
  for (const std::string& key : group.listObjectNames()) {
    const HighFive::DataSet set = group.getDataSet(key);
    const std::vector<size_t> shape = set.getDimensions();
    Array& array =
        arrays[key] = {{shape.begin(), shape.end()}, std::vector<float>(set.getElementCount())};
    set.read_raw(array.values.data());
  }
  return arrays;
}

void write_target(const fs::path& file, const TargetHeader& header,
                  const std::function<void(Group&)>& fill) {
  write_hdf5(file, header.provenance, [&](Group& root) {
    root.createAttribute("schedule", header.schedule);
    root.createAttribute("step", header.step);
    root.createAttribute("seed", header.seed);
    fill(root);
  });
}

TargetHeader read_target(const fs::path& file, const std::function<void(const Group&)>& read) {
  TargetHeader header;
  std::optional<uint32_t> seed;
  header.provenance = read_hdf5(file, [&](const Group& root) {
    header.schedule = attribute<std::string>(root, "schedule");
    header.step = attribute<int>(root, "step");
    if (root.hasAttribute("seed")) seed = attribute<uint32_t>(root, "seed");
    read(root);
  });
  header.seed = seed.value_or(header.provenance.settings.seed);
  return header;
}

void put_optional(HighFive::Group& group, const std::string& name, std::optional<double> value) {
  if (value) group.createAttribute(name, *value);
}

std::optional<double> get_optional(const HighFive::Group& group, const std::string& name) {
  return group.hasAttribute(name) ? std::optional(attribute<double>(group, name)) : std::nullopt;
}

}  // namespace shape::store
