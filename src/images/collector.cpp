#include "images/collector.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"

namespace shape::images {
namespace {

constexpr int64_t kMostImages = 2'000'000'000;

bool is_grey(const Image& image) {
  if (image.channels != 3) return image.channels == 1;
  const std::vector<uint8_t>& rgb = image.pixels;
  for (size_t i = 0; i < rgb.size(); i += 3) {
    if (rgb[i] != rgb[i + 1] || rgb[i] != rgb[i + 2]) return false;
  }
  return true;
}

/// Grey pixels of `from` channels each, with `to` each.
std::vector<uint8_t> respread(std::span<const uint8_t> greys, int from, int to) {
  std::vector<uint8_t> pixels(greys.size() / from * to);
  auto out = pixels.begin();
  for (size_t i = 0; i < greys.size(); i += from) out = std::fill_n(out, to, greys[i]);
  return pixels;
}

template <typename Value>
void fit(Raster<Value>& image, int side) {
  if (side > 0 && (image.height != side || image.width != side)) {
    image = resize_to_square(image, side);
  }
}

bool is_grey_or_colour(const ImageSet& form) {
  return !form.floats && (form.channels == 1 || form.channels == 3);
}

std::string contents_of(const ImageSet& form) {
  return fmt::format("{} channels of {}", form.channels, form.floats ? "numbers" : "8-bit pixels");
}

}  // namespace

Collector::Collector(int64_t available, const Reading& reading)
    : available_(available),
      resolution_(reading.options.resolution),
      wants_labels_(reading.options.labels),
      storage_(reading.storage) {
  if (int64_t{resolution_} * resolution_ > kMaxPixels) {
    throw InputError("data.resolution = {} is over the limit of {}", resolution_,
                     static_cast<int>(std::sqrt(kMaxPixels)));
  }
  if (available > kMostImages) {
    throw InputError("its {} images are over the limit of {}", available, kMostImages);
  }
  const int64_t limit = reading.options.limit;
  set_ = {limit > 0 ? std::min(limit, available) : available, resolution_, resolution_, 1};
  storage_.make_room(set_);
}

void Collector::add(int64_t index, Image image, std::string_view name) {
  fit(image, resolution_);
  const int channels = is_grey(image) ? 1 : image.channels;

  const std::scoped_lock lock(mutex_);
  admit({1, image.height, image.width, channels}, name);
  if (channels > set_.channels) widen_to_colour();
  if (image.channels != set_.channels) {
    image.pixels = respread(image.pixels, image.channels, set_.channels);
  }
  write(index, image.pixels);
}

void Collector::add(int64_t index, Field field, std::string_view name) {
  fit(field, resolution_);
  const std::scoped_lock lock(mutex_);
  admit({1, field.height, field.width, field.channels, {}, /*floats=*/true}, name);
  write(index, {reinterpret_cast<const uint8_t*>(field.pixels.data()),
                field.pixels.size() * sizeof(float)});
}

void Collector::label(int64_t index, int label) {
  if (!wants_labels_) return;
  const std::scoped_lock lock(mutex_);
  set_.labels.resize(set_.count);
  set_.labels[index] = label;
}

void Collector::label_all(std::span<const int> classes) {
  for (int64_t i = 0; i < set_.count; ++i) label(i, classes[source_of(i)]);
}

void Collector::admit(const ImageSet& form, std::string_view name) {
  if (written_ == 0) {
    first_name_ = name;
    set_.height = form.height;
    set_.width = form.width;
    set_.channels = form.channels;
    set_.floats = form.floats;
    storage_.make_room(set_);
  }
  if (form.height != set_.height || form.width != set_.width) {
    throw InputError(
        "the images differ in size: {} is {} × {} and {} is {} × {}. Set data.resolution to crop "
        "and resize them all",
        first_name_, set_.width, set_.height, name, form.width, form.height);
  }
  if (is_grey_or_colour(form) && is_grey_or_colour(set_)) return;
  if (form.channels != set_.channels || form.floats != set_.floats) {
    throw InputError("the images differ in kind: {} has {} and {} has {}", first_name_,
                     contents_of(set_), name, contents_of(form));
  }
}

void Collector::write(int64_t index, std::span<const uint8_t> bytes) {
  storage_.write(index * set_.image_bytes(), bytes);
  written_ = std::max(written_, (index + 1) * set_.image_bytes());
}

/// From the end, so that nothing is overwritten before it is read.
void Collector::widen_to_colour() {
  constexpr int64_t kBlock = 1 << 20;
  set_.channels = 3;
  storage_.make_room(set_);
  for (int64_t end = written_; end > 0; end -= kBlock) {
    std::vector<uint8_t> greys(std::min(end, kBlock));
    const int64_t start = end - std::ssize(greys);
    storage_.read(start, greys);
    storage_.write(3 * start, respread(greys, 1, 3));
  }
  written_ *= 3;
}

}  // namespace shape::images
