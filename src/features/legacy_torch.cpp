// The format is five pickles: a magic number, a version, the writer's platform, the object, and the
// keys of its storages. Then comes each storage, as a count and that many elements.
#include <algorithm>

#include "features/pickle.hpp"
#include "features/stored_tensors.hpp"

namespace shape::features {
namespace {

using Kind = Pickle::Kind;
using Value = Pickle::Value;

constexpr std::string_view kMagic = "\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.";
constexpr int64_t kVersion = 1001;
constexpr std::string_view kFloats = "FloatStorage";  // others, as of counters, are skipped

/// A tensor, as a view of a storage.
struct View {
  std::string_view storage;
  std::string_view type;
  int64_t offset;
  std::vector<int64_t> sizes;
  std::vector<int64_t> strides;
};

/// Small enough for a product of two not to overflow.
int64_t extent(const Value& value) {
  const int64_t number = value.as(Kind::integer).number;
  if (number < 0 || number > INT32_MAX) throw InputError("a tensor has the extent {}", number);
  return number;
}

std::vector<int64_t> extents(const Value& tuple) {
  if (tuple.items.size() > kMostDimensions) {
    throw InputError("a tensor has more than {} dimensions", kMostDimensions);
  }
  std::vector<int64_t> numbers(tuple.items.size());
  std::ranges::transform(tuple.items, numbers.begin(), [](const Value* v) { return extent(*v); });
  return numbers;
}

View view_of(const Value& entry) {
  const Value& call = entry.text == "_rebuild_parameter" ? entry.item(0, Kind::call) : entry;
  // ("storage", type, key, device, size, what it is a part of). Any device's bytes are the same.
  const Value& storage = call.item(0, Kind::persistent);
  storage.item(5, Kind::none);
  return {.storage = storage.item(2, Kind::text).text,
          .type = storage.item(1, Kind::global).text,
          .offset = extent(call.item(1, Kind::integer)),
          .sizes = extents(call.item(2, Kind::sequence)),
          .strides = extents(call.item(3, Kind::sequence))};
}

/// A view may not have more elements than its storage, which strides of 0 would allow.
StoredTensor locate(const std::string& name, const View& view, std::string_view storage) {
  const int64_t elements = std::min<int64_t>(storage.size() / sizeof(float), INT32_MAX);
  int64_t last = view.offset;
  int64_t count = 1;
  bool fits = view.sizes.size() == view.strides.size() && last < elements;
  for (size_t i = 0; fits && i < view.sizes.size(); ++i) {
    last += (view.sizes[i] - 1) * view.strides[i];
    count *= view.sizes[i];
    fits = count > 0 && count <= elements && last < elements;
  }
  if (!fits) throw InputError("{:?} does not fit its storage", name);
  return {storage.substr(view.offset * sizeof(float), (last + 1 - view.offset) * sizeof(float)),
          view.sizes, view.strides};
}

}  // namespace

StoredTensors parse_legacy_torch(std::string_view bytes) {
  if (!bytes.starts_with(kMagic)) throw InputError("it is not in PyTorch's legacy, non-zip format");
  ByteReader reader(bytes.substr(kMagic.size()));
  if (Pickle(reader).root().number != kVersion) throw InputError("its version is unknown");
  const Pickle platform(reader);  // of no use: the data are little-endian whatever it says
  const Pickle object(reader);
  const Pickle keys(reader);

  std::map<std::string, View> views;
  std::map<std::string_view, std::string_view> types;
  const Value& entries = object.root().as(Kind::dictionary);
  for (size_t i = 0; i < entries.items.size(); i += 2) {
    const View view = view_of(entries.item(i + 1, Kind::call));
    types[view.storage] = view.type;
    if (view.type == kFloats) views[std::string(entries.item(i, Kind::text).text)] = view;
  }

  std::map<std::string_view, std::string_view> storages;
  for (const Value* item : keys.root().as(Kind::sequence).items) {
    const std::string_view key = item->as(Kind::text).text;
    if (!types.contains(key)) throw InputError("it has a storage that no tensor uses");
    const auto count = reader.read<uint64_t>();
    const bool is_wide = types[key] == "LongStorage" || types[key] == "DoubleStorage";
    const std::string_view data = reader.take(count, is_wide ? 8 : 4);
    if (types[key] == kFloats) storages[key] = data;
  }

  StoredTensors tensors;
  for (const auto& [name, view] : views) tensors[name] = locate(name, view, storages[view.storage]);
  return tensors;
}

}  // namespace shape::features
