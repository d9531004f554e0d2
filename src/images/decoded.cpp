#include "images/decoded.hpp"

#include <cmath>
#include <future>

#include "images/cache_file.hpp"
#include "images/cache_folder.hpp"

namespace shape::images {
namespace {

// Below both of these, decoding again costs too little to be worth a file.
constexpr int64_t kSmallSourceBytes = 4'000'000;
constexpr int64_t kSmallSetBytes = 64'000'000;

void measure_channels(Decoded& set) {
  const int channels = set.form.channels;
  const int64_t points = set.form.count * set.form.height * set.form.width;
  const auto* values = reinterpret_cast<const float*>(set.pixels.get());
  // Sums are of differences from the first value, so that a large mean costs no precision.
  std::vector<double> sums(channels);
  std::vector<double> squares(channels);
  for (int64_t point = 0; point < points; ++point) {
    for (int c = 0; c < channels; ++c) {
      const double difference = double{values[point * channels + c]} - values[c];
      sums[c] += difference;
      squares[c] += difference * difference;
    }
  }
  for (int c = 0; c < channels; ++c) {
    const double shift = sums[c] / points;
    const float deviation = std::sqrt(std::max(squares[c] / points - shift * shift, 0.0));
    set.mean.push_back(values[c] + shift);
    // Enough to hide a constant channel's rounding, yet it comes back from a model as a constant.
    const float least = std::max(1e-5F * std::abs(set.mean.back()), 1e-12F);
    set.deviation.push_back(std::isnormal(deviation) ? deviation : least);
  }
}

Decoded decode_into(Storage& storage, Source& source) {
  Decoded set{.form = *source.read(Split::training, storage), .pixels = storage.share()};
  // Side by side, so that a set larger than memory comes from the disk once.
  auto digest =
      std::async(std::launch::async, [&] { return fingerprint(set.form, set.pixels.get()); });
  if (set.form.floats) measure_channels(set);
  set.fingerprint = digest.get();
  return set;
}

Decoded shrink_into(Storage& storage, Decoded set, int factor) {
  const int64_t bytes = set.form.image_bytes();
  ImageSet some{0, set.form.height, set.form.width, set.form.channels, {}, set.form.floats};
  set.form.height /= factor;
  set.form.width /= factor;
  storage.make_room(set.form);
  const int64_t at_once = std::max<int64_t>((1 << 20) / bytes, 1);
  for (int64_t first = 0; first < set.form.count; first += at_once) {
    some.count = std::min(at_once, set.form.count - first);
    const uint8_t* start = set.pixels.get() + first * bytes;
    some.pixels.assign(start, start + some.count * bytes);
    storage.write(first * set.form.image_bytes(), shrink(some, factor).pixels);
  }
  set.pixels = storage.share();
  return set;
}

Decoded in_memory(const MakeSet& make, double most_bytes) {
  MemoryStorage memory(most_bytes);
  return make(memory);
}

Decoded obtain(const std::string& name, const MakeSet& make, Source& source,
               const std::filesystem::path& cache) {
  try {
    if (source.bytes() < kSmallSourceBytes) return in_memory(make, kSmallSetBytes);
  } catch (const NoRoom&) {  // NOLINT(bugprone-empty-catch): it is not so small after all
  }
  std::string obstacle;
  try {
    if (!cache.empty()) {
      const std::filesystem::path file = enter_cache(cache, source) / name;
      if (auto set = read_cache_file(file, source.remarks())) return *set;
      return write_cache_file(file, make, source.remarks());
    }
  } catch (const NoRoom& cause) {
    obstacle = fmt::format("the setting `cache` names a folder that cannot take the set ({})",
                           cause.what());
    log::warn("{}, so each rank tries to decode it into memory", obstacle);
  }
  try {
    return in_memory(make, machine_bytes());
  } catch (const NoRoom& cause) {
    source.refuse(obstacle.empty() ? cause : NoRoom("{}, and {}", obstacle, cause.what()));
  }
}

}  // namespace

Decoded decoded(const LoadOptions& options, int shrink) {
  Source source(options);
  const auto decode = [&](Storage& storage) { return decode_into(storage, source); };
  Decoded full = obtain("full", decode, source, options.cache);
  if (shrink == 1) return full;
  check_shrinking(full.form, shrink);
  const auto reduce = [&](Storage& storage) { return shrink_into(storage, full, shrink); };
  return obtain(fmt::format("shrunk-{}", shrink), reduce, source, options.cache);
}

}  // namespace shape::images
