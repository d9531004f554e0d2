#include "images/array_files.hpp"

#include <algorithm>
#include <map>
#include <optional>

#include "base/error.hpp"
#include "base/npy.hpp"
#include "images/hdf5_arrays.hpp"
#include "images/names.hpp"

namespace shape::images {
namespace {

using Kind = ElementType::Kind;
using Visit = std::function<void(Array, const ReadSlab&)>;

constexpr int64_t kSmallFileBytes = 1 << 20;
constexpr int64_t kMostArchivedHdf5Bytes = 1'000'000'000;
constexpr size_t kMostAxes = 8;

constexpr std::string_view kGzip[] = {"gz"};
constexpr std::string_view kNpy[] = {"npy"};
constexpr std::string_view kNpz[] = {"npz"};
constexpr std::string_view kHdf5[] = {"h5", "hdf5", "hdf"};
constexpr std::string_view kIdx[] = {"idx"};

ElementType npy_type(std::string_view code) {
  if (code.starts_with("|O")) return {Kind::pickle};
  if (code.size() != 3) return {};
  const int bytes = code[2] - '0';
  const bool wide = bytes == 2 || bytes == 4 || bytes == 8;
  const Kind kind = code[1] == 'b' && bytes == 1             ? Kind::boolean
                    : code[1] == 'i' && (wide || bytes == 1) ? Kind::signed_integer
                    : code[1] == 'u' && (wide || bytes == 1) ? Kind::unsigned_integer
                    : code[1] == 'f' && wide                 ? Kind::real
                                                             : Kind::other;
  return {kind, bytes, code[0] == '>'};
}

Array npy_header(Stream& stream) {
  NpyHeader header = read_npy_header([&](size_t size) { return stream.take(size); });
  return {.type = npy_type(header.type),
          .shape = std::move(header.shape),
          .fortran_order = header.fortran_order};
}

/// Two zeros, a type, the number of axes, and their lengths. Everything is big-endian.
Array idx_header(Stream& stream) {
  static const std::map<char, ElementType> types = {
      {0x08, {Kind::unsigned_integer, 1}},     {0x09, {Kind::signed_integer, 1}},
      {0x0B, {Kind::signed_integer, 2, true}}, {0x0C, {Kind::signed_integer, 4, true}},
      {0x0D, {Kind::real, 4, true}},           {0x0E, {Kind::real, 8, true}}};
  const std::string magic = stream.take(4);
  if (magic.size() < 4 || magic[0] != 0 || magic[1] != 0 || !types.contains(magic[2])) {
    throw InputError("it is not an IDX file");
  }
  Array array{.type = types.at(magic[2]), .shape = std::vector<int64_t>(uint8_t(magic[3]))};
  for (int64_t& length : array.shape) {
    const std::string bytes = stream.take(4);
    if (bytes.size() < 4) throw InputError("it is cut short");
    for (const uint8_t byte : bytes) length = length << 8 | byte;
  }
  return array;
}

/// For an array whose elements come next in `stream`, which has `size` bytes if that is known.
void visit_streamed(const Array& array, Stream& stream, std::optional<int64_t> size,
                    const Visit& visit) {
  const double bytes = array.elements() * array.type.bytes;
  if (size && array.type.is_number() && bytes > *size) {
    throw InputError("it is cut short: its header promises {:.0f} bytes, and it has {}", bytes,
                     *size);
  }
  int64_t position = 0;
  visit(array, [&](const Slab& slab) {
    const int64_t stretches = array.stretches(slab.axis);
    const int64_t length = slab.axis < 0 ? 1 : array.shape[slab.axis];
    const int64_t step = static_cast<int64_t>(bytes) / stretches / length;
    const int64_t wanted = slab.count * step;
    std::string elements;
    if (size) elements.reserve(stretches * wanted);
    for (int64_t i = 0; i < stretches; ++i) {
      const int64_t start = (i * length + slab.first) * step;
      position += stream.skip(start - position);
      position += stream.append_to(elements, wanted);
      if (position != start + wanted) throw InputError("it is cut short");
    }
    if (position == bytes) stream.take(1);  // for the checksum
    return elements;
  });
}

void visit_npz(Stream& stream, const Visit& visit) {
  visit_zip(stream, [&](std::string_view name, Stream& member) {
    if (!has_extension(name, kNpy)) return;
    Array array = npy_header(member);
    array.member = name.substr(0, name.rfind('.'));
    visit_streamed(array, member, std::nullopt, visit);
  });
}

void visit_file(const Container& container, const Entry& file, Stream& stream, const Visit& visit) {
  const ArrayFormat format = array_format(file.name);
  if (format == ArrayFormat::npz) return visit_npz(stream, visit);
  if (format == ArrayFormat::hdf5) {
    if (container.is_folder()) return visit_hdf5_file(container.describe(file), visit);
    if (file.size > kMostArchivedHdf5Bytes) {
      throw InputError("HDF5 files in archives have a limit of 1 GB; unpack it");
    }
    return visit_hdf5_bytes(stream.take(file.size), visit);
  }
  const auto header = format == ArrayFormat::npy ? npy_header : idx_header;
  if (has_extension(file.name, kGzip)) {
    const auto expanded = gunzip(stream);
    return visit_streamed(header(*expanded), *expanded, std::nullopt, visit);
  }
  visit_streamed(header(stream), stream, file.size, visit);
}

/// Past this, products of an array's lengths fit in 64 bits.
void check_limits(const Array& array) {
  constexpr double kExpansion = 2000;  // deflate reaches 1,032
  if (array.shape.size() > kMostAxes) {
    throw InputError("an array in it is over the limit of {} axes", kMostAxes);
  }
  double extent = 1;
  for (const int64_t length : array.shape) extent *= std::max<int64_t>(length, 1);
  if (extent > std::max(1e9, kExpansion * array.file->size)) {
    throw InputError("it claims {:.3g} elements, over the limit for a file of its size", extent);
  }
}

/// Carries what a visitor throws past the handler that puts the file's name on errors.
struct VisitorsError {
  InputError error;
};

template <typename Work>
auto naming(const std::string& name, const Work& work) {
  try {
    return work();
  } catch (const InputError& cause) {
    throw InputError("cannot read {}: {}", name, cause.what());
  } catch (const VisitorsError& carried) {
    throw carried.error;
  }
}

}  // namespace

ArrayFormat array_format(std::string_view name) {
  if (has_extension(name, kNpz)) return ArrayFormat::npz;
  if (has_extension(name, kHdf5)) return ArrayFormat::hdf5;
  if (has_extension(name, kGzip)) name = name.substr(0, name.rfind('.'));
  if (has_extension(name, kNpy)) return ArrayFormat::npy;
  return has_extension(name, kIdx) || name.ends_with("ubyte") ? ArrayFormat::idx
                                                              : ArrayFormat::none;
}

void visit_arrays(const Container& container, std::span<const Entry* const> files, int threads,
                  const VisitArray& visit) {
  const auto open = [&](const Entry& file, Stream& stream, int own_threads) {
    const std::string name = container.describe(file);
    naming(name, [&] {
      visit_file(container, file, stream, [&](Array array, const ReadSlab& read) {
        array.file = &file;
        check_limits(array);
        const auto named = [&](const Slab& slab) {
          return naming(name, [&] { return read(slab); });
        };
        try {
          visit(array, named, own_threads);
        } catch (const InputError& error) {
          throw VisitorsError{error};
        }
      });
    });
  };
  // Threads share out small files, or the images of a large one.
  const auto is_large = [](const Entry* file) { return file->size > kSmallFileBytes; };
  if (files.size() == 1 || std::ranges::any_of(files, is_large)) {
    container.stream(files,
                     [&](const Entry& file, Stream& stream) { open(file, stream, threads); });
    return;
  }
  std::vector<Piece> pieces;
  pieces.reserve(files.size());
  for (const Entry* file : files) pieces.push_back({file, 0, file->size});
  container.read(pieces, threads,
                 [&](size_t i, std::string_view bytes) { open(*files[i], *stream_of(bytes), 1); });
}

}  // namespace shape::images
