#include "images/image_set.hpp"

#include <algorithm>
#include <type_traits>

#include "base/error.hpp"
#include "images/digest.hpp"

namespace shape::images {
namespace {

template <typename Value>
void average_blocks(const ImageSet& images, int factor, ImageSet& small) {
  using Sum = std::conditional_t<std::is_integral_v<Value>, int64_t, double>;
  const int64_t block = int64_t{factor} * factor;
  const auto* in = reinterpret_cast<const Value*>(images.pixels.data());
  auto* out = reinterpret_cast<Value*>(small.pixels.data());
  std::vector<Sum> sums(small.width * small.channels);
  for (int64_t row = 0; row < small.count * small.height; ++row) {
    std::ranges::fill(sums, std::is_integral_v<Value> ? block / 2 : 0);
    for (int y = 0; y < factor; ++y) {
      for (int x = 0; x < images.width; ++x) {
        for (int c = 0; c < images.channels; ++c) sums[x / factor * images.channels + c] += *in++;
      }
    }
    for (const Sum sum : sums) *out++ = sum / block;
  }
}

}  // namespace

std::string fingerprint(const ImageSet& form, const uint8_t* pixels) {
  const std::string shape =
      fmt::format("{} {} {} {}{}{}\n", form.count, form.height, form.width, form.channels,
                  form.floats ? " floats" : "", form.labels.empty() ? "" : " labels");
  Digest digest(EVP_sha256());
  digest.add(shape.data(), shape.size());
  digest.add(pixels, form.count * form.image_bytes());
  digest.add(form.labels.data(), form.labels.size() * sizeof(int));
  return digest.finish();
}

std::string fingerprint(const ImageSet& images) {
  return fingerprint(images, images.pixels.data());
}

ImageSet to_colour(const ImageSet& grey) {
  ImageSet colour{grey.count, grey.height, grey.width, 3, {}, false, grey.labels};
  colour.pixels.reserve(3 * grey.pixels.size());
  for (const uint8_t level : grey.pixels) colour.pixels.insert(colour.pixels.end(), 3, level);
  return colour;
}

void check_shrinking(const ImageSet& form, int factor) {
  if (factor >= 1 && form.height % factor == 0 && form.width % factor == 0) return;
  throw InputError("images of {} × {} cannot shrink by a factor of {}: it must divide both sides",
                   form.width, form.height, factor);
}

ImageSet shrink(const ImageSet& images, int factor) {
  check_shrinking(images, factor);
  ImageSet small{images.count, images.height / factor, images.width / factor, images.channels,
                 {},           images.floats,          images.labels};
  small.pixels.resize(small.count * small.image_bytes());
  (images.floats ? average_blocks<float> : average_blocks<uint8_t>)(images, factor, small);
  return small;
}

}  // namespace shape::images
