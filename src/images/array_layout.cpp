#include "images/array_layout.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <fmt/ranges.h>

#include "base/error.hpp"
#include "images/array_files.hpp"
#include "images/image.hpp"

namespace shape::images {
namespace {

using Shape = std::vector<int64_t>;

constexpr int64_t kMostChannels = 512;
constexpr int64_t kFewChannels = 4;

/// What tells shards from files of one image each.
struct Company {
  bool several = false;
  int64_t least_first = INT64_MAX;  ///< of the lengths of the first axes
  int64_t most_first = 0;
};

bool looks_like_channels(int64_t channels, int64_t height, int64_t width) {
  return channels < std::min(height, width) && (channels <= kFewChannels || height == width);
}

/// The side of a square of `channels` that a row would fill, or 0.
int64_t square_side(int64_t row, int channels) {
  const int64_t side = std::llround(std::sqrt(row / channels));
  return side * side * channels == row ? side : 0;
}

[[noreturn]] void refuse(const Array& array, std::string_view problem) {
  throw InputError("{} has the shape ({}), {}", array.name(), fmt::join(array.shape, ", "),
                   problem);
}

std::string guess_for_two(const Array& array, const Company& company) {
  constexpr int64_t kLeastFlatSide = 16;
  const int64_t grey = square_side(array.shape[1], 1);
  const int64_t colour = square_side(array.shape[1], 3);
  const bool may_be_flat =
      array.shape[0] != array.shape[1] && std::max(grey, colour) >= kLeastFlatSide;
  if (company.several && !may_be_flat) return "HW";
  refuse(array, fmt::format("which may be flat rows or one image. Add a row's shape to the path, "
                            "such as {}, or :HW",
                            colour > 0 ? fmt::format(":{0}x{0}x3 or :3x{0}x{0}", colour)
                                       : fmt::format(":{0}x{0}", grey > 0 ? grey : 28)));
}

std::string guess_for_three(const Array& array, const Shape& shape, const Company& company) {
  if (array.shape.size() < shape.size()) return "NHW";  // unfolded rows
  if (array_format(array.file->name) == ArrayFormat::idx) return "NHW";
  if (looks_like_channels(shape[2], shape[0], shape[1])) {
    if (company.several) return "HWC";
  } else if (company.several && company.most_first <= kFewChannels &&
             looks_like_channels(shape[0], shape[1], shape[2])) {
    return "CHW";
  } else if (!company.several || company.least_first != company.most_first ||
             company.most_first > kMostChannels) {
    return "NHW";
  }
  refuse(array,
         "which may be grey images or one image with channels. Add :NHW to the path for the "
         "first, and :CHW or :HWC for the second");
}

std::string guess_axes(const Array& array, const Shape& shape, const Company& company) {
  if (shape.size() == 2) return guess_for_two(array, company);
  if (shape.size() == 3) return guess_for_three(array, shape, company);
  if (shape.size() != 4) refuse(array, "but images take two to four axes");
  if (looks_like_channels(shape[3], shape[1], shape[2])) return "NHWC";
  if (looks_like_channels(shape[1], shape[2], shape[3])) return "NCHW";
  refuse(array, "whose channels may come first or last. Add :NCHW or :NHWC to the path");
}

Shape unfold(const Array& array, const ArrayHints& hints) {
  if (hints.row.empty()) {
    // The downsampled ImageNets keep CIFAR's name, and its planes of red, green and blue.
    const bool is_planar = array.member == "data" && array.shape.size() == 2 &&
                           array.type.is_byte() && hints.axes.empty();
    const int64_t side = is_planar ? square_side(array.shape[1], 3) : 0;
    return side > 0 ? Shape{array.shape[0], 3, side, side} : array.shape;
  }
  const int64_t row =
      std::accumulate(hints.row.begin(), hints.row.end(), int64_t{1}, std::multiplies());
  if (array.shape.size() != 2 || array.shape[1] != row) {
    refuse(array, fmt::format("but :{} needs (N, {})", fmt::join(hints.row, "x"), row));
  }
  if (!hints.axes.empty() && hints.axes[0] != 'N') refuse(array, "so its axes must start with N");
  Shape shape = hints.row;
  shape.insert(shape.begin(), array.shape[0]);
  return shape;
}

Layout find_layout(const Array& array, const ArrayHints& hints, const Company& company) {
  Layout layout{hints.axes, unfold(array, hints)};
  if (layout.axes.empty()) layout.axes = guess_axes(array, layout.shape, company);
  if (layout.axes.size() != layout.shape.size()) {
    refuse(array, fmt::format("which does not fit :{}", layout.axes));
  }
  const int64_t values = layout.length('H') * layout.length('W') * layout.length('C');
  if (values == 0) refuse(array, "so its images are empty");
  if (layout.length('C') > kMostChannels) {
    refuse(array,
           fmt::format("which as {} is over the limit of {} channels", layout.axes, kMostChannels));
  }
  if (values > kMaxPixels) {
    refuse(array, fmt::format("which as {} is over the limit of {} million values in an image",
                              layout.axes, kMaxPixels / 1'000'000));
  }
  return layout;
}

}  // namespace

std::vector<Layout> find_layouts(const Arrays& arrays, const ArrayHints& hints) {
  Company company{.several = arrays.front()->file != arrays.back()->file};
  for (const Array* array : arrays) {
    if (array->shape.size() != 3) continue;
    company.least_first = std::min(company.least_first, array->shape[0]);
    company.most_first = std::max(company.most_first, array->shape[0]);
  }
  std::vector<Layout> layouts;
  for (const Array* array : arrays) layouts.push_back(find_layout(*array, hints, company));
  return layouts;
}

}  // namespace shape::images
