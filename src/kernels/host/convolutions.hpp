#pragma once

// Convolutions that keep the image's size, on a CPU in float32. An output depends on neither the
// batch nor the thread count.
namespace shape::kernels {

/// Images are NHWC, and filters out × size × size × in. Both widths are multiples of kPack.
struct ConvolutionShape {
  static constexpr int kMaxChannels = 4096;  ///< for 3 × 3 filters

  int images;
  int height;
  int width;
  int in;
  int out;
};

struct HostConvolution {
  /// y = x ∗ filters + bias + residual, where the last two may be null.
  void (*output)(const ConvolutionShape&, const float* x, const float* filters, const float* bias,
                 const float* residual, float* y);
  void (*input_gradient)(const ConvolutionShape&, const float* by_y, const float* filters,
                         float* by_x);
  void (*filter_gradient)(const ConvolutionShape&, const float* by_y, const float* x,
                          float* by_filters);
};

/// 3 × 3, by Winograd's F(4 × 4, 3 × 3), which takes a quarter of the multiplications.
extern const HostConvolution kWinograd;
/// 1 × 1.
extern const HostConvolution kPointwise;

}  // namespace shape::kernels
