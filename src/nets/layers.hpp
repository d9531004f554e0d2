#pragma once

#include <optional>
#include <string>

#include "nets/backbone.hpp"

// Building blocks. A constructor adds the block's parameters to the layout, under `name`.
namespace shape::nets {

/// How a layer's weights begin. Its bias begins at zero, but for `pytorch`.
enum class Start {
  zeros,
  glorot,   ///< uniform with variance 2 / (fan-in + fan-out)
  pytorch,  ///< uniform within ± 1 / √fan-in, and so is the bias
  small,    ///< normal with a deviation of 0.02
};

Part weight_part(const std::string& layer, const std::vector<int64_t>& shape, Start start);
Part bias_part(const std::string& layer, int out, int fan_in, Start start);

class Linear {
 public:
  Linear(Layout& layout, const std::string& name, int in, int out, Start start = Start::glorot);
  /// Several layers on the same input, as one product.
  Linear(Layout& layout, const std::vector<std::pair<std::string, int>>& outputs, int in,
         Start start = Start::glorot);

  at::Tensor operator()(Pass& pass, const at::Tensor& x) const;
  /// On each pixel of N × C × H × W images, with `residual` added if there is one.
  at::Tensor of_pixels(Pass& pass, const at::Tensor& x,
                       const std::optional<at::Tensor>& residual = {}) const;

 private:
  Parameter weight_;
  Parameter bias_;
};

struct ConvOptions {
  int size = 3;
  int stride = 1;
  bool bias = true;
  Start start = Start::glorot;
};

/// Keeps the image's size, or halves it with a stride of 2.
class Conv {
 public:
  Conv(Layout& layout, const std::string& name, int in, int out, ConvOptions options = {});

  /// With `residual` added, if there is one.
  at::Tensor operator()(Pass& pass, const at::Tensor& x,
                        const std::optional<at::Tensor>& residual = {}) const;
  /// Of `x` with each pixel made four.
  at::Tensor of_doubled(Pass& pass, const at::Tensor& x) const;

 private:
  std::optional<at::Tensor> bias(Pass& pass) const;

  ConvOptions options_;
  Parameter weight_;
  std::optional<Parameter> bias_;
};

/// Attention among the pixels of N × C × H × W images, with its four linear layers.
class Attention {
 public:
  struct Options {
    int heads;
    Start start;
    Start out_start;
  };
  Attention(Layout& layout, const std::string& name, int channels, Options options);

  /// With `residual` added, if there is one.
  at::Tensor operator()(Pass& pass, const at::Tensor& x,
                        const std::optional<at::Tensor>& residual = {}) const;

 private:
  int heads_;
  Linear query_key_value_;
  Linear out_;
};

}  // namespace shape::nets
