#pragma once

#include <ATen/core/Tensor.h>

// Each takes uint8 pictures, N × H × W × C, and gives float32 squares, N × C × size × size, with
// values from 0 to 255. Scores depend on the exact filter, so each network gets its own.
namespace shape::features {

/// As TensorFlow 1 does it: without antialiasing, and with pixels' corners aligned at the top left.
at::Tensor resize_bilinear_as_tensorflow(const at::Tensor& pictures, int size);

/// As Pillow does it to 8-bit images, to the last bit. Rows come first, as they always did when
/// FD-DINOv2 was defined; newer Pillows shrink a tall picture by columns first.
at::Tensor resize_bicubic_as_pillow(const at::Tensor& pictures, int size);

}  // namespace shape::features
