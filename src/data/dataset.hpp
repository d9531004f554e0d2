#pragma once

#include <vector>

#include <ATen/core/Tensor.h>

#include "images/decoded.hpp"

namespace shape::data {

/// Some of a data set's images. Subsets share the one copy of the pixels.
struct Images {
  at::Tensor pixels;   ///< uint8 or float32, N × H × W × C
  at::Tensor indices;  ///< int32, into `pixels`
  at::Tensor units;    ///< for float32, 2 × C: each channel's mean and deviation
  at::Tensor labels;   ///< int32, one for each of `indices`; undefined without classes
  int classes = 0;
  bool streamed = false;  ///< they stay on the host, and reach the device a batch at a time

  int count() const { return static_cast<int>(indices.size(0)); }
  int channels() const { return static_cast<int>(pixels.size(3)); }
  bool are_pictures() const { return !units.defined(); }
  /// The N × C × H × W shape of `images` of them.
  std::vector<int64_t> shape(int64_t images) const {
    return {images, pixels.size(3), pixels.size(1), pixels.size(2)};
  }

  /// A stretch of them in that shape, as networks take them.
  at::Tensor floats(int first, int images) const;
  /// The same stretch as it is stored, on the host.
  images::ImageSet pictures(int first, int images) const;
  /// The labels of a stretch, which starts again at the end.
  at::Tensor labels_of(int first, int images) const;
  /// A copy of the first few, on any device.
  Images copy_first(int images, c10::Device where) const;
};

struct Dataset {
  Images training;
  Images validation;  ///< never streamed

  /// Both, in the order of their files and without labels.
  Images all() const;
};

/// All of `images`, in their order and in their own memory, without units or labels.
Images whole(images::ImageSet images);

/// Holds `validation` of `images` out, up to a fifth, and unless they are to be `streamed` moves
/// all to the device. The split depends on the number of images alone, and leaves both subsets in
/// random order.
Dataset split(const images::Decoded& images, int validation, c10::Device where,
              bool streamed = false);

/// Stored N × H × W × C values as networks take them: N × C × H × W, with pictures in [−1, 1] and
/// float data standardised by their `units`.
at::Tensor to_floats(const at::Tensor& stored, const at::Tensor& units = {});

/// The reverse. Pictures are rounded and clipped, and float data are not.
images::ImageSet to_stored(const at::Tensor& floats, const at::Tensor& units = {});

}  // namespace shape::data
