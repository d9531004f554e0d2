#pragma once

#include <optional>
#include <string>

#include "nets/layers.hpp"
#include "ops/group_norm.hpp"

// The blocks of DDPM's U-Net and of ADM's.
namespace shape::nets {

/// Which of the two it is, and the constants that follow.
struct Dialect {
  explicit Dialect(const NetworkSettings& settings)
      : adm(settings.architecture == Architecture::adm),
        start(adm ? Start::pytorch : Start::glorot),
        epsilon(adm ? 1e-5F : 1e-6F) {}

  bool adm;
  Start start;
  float epsilon;
};

/// What the condition does at a residual block's second norm. The network computes it for all
/// blocks at once. Each tensor has a row for each example, or one for all.
struct Steering {
  /// Added before the norm: the first convolution's bias and, in DDPM, the projected embedding.
  std::optional<at::Tensor> shift;
  /// In ADM, C scales and then C shifts for the normalised values.
  std::optional<at::Tensor> modulation;
};

/// GroupNorm, and SiLU if it `activates`.
class Norm {
 public:
  Norm(Layout& layout, const std::string& name, int channels, const NetworkSettings& settings,
       bool activates = true);

  at::Tensor operator()(Pass& pass, const at::Tensor& x, const Steering& steering = {},
                        const kernels::Dropout& dropout = {}) const;
  /// As the first layer of a residual branch, on `x` and `skip` concatenated.
  ops::NormalisedBranch start_branch(Pass& pass, const at::Tensor& x,
                                     const std::optional<at::Tensor>& skip = {}) const;

 private:
  int groups_;
  float epsilon_;
  bool activates_;
  Parameter affine_;
};

enum class Resize { none, halve, twice };

class Residual {
 public:
  /// `index` numbers the network's blocks, to give each its own dropout masks.
  Residual(Layout& layout, const std::string& name, int in, int out,
           const NetworkSettings& settings, int index, Resize resize);

  /// The input is `x`, with the channels of `skip` after its own.
  at::Tensor operator()(Pass& pass, const at::Tensor& x, const std::optional<at::Tensor>& skip,
                        const Steering& steering) const;

 private:
  at::Tensor resized(const at::Tensor& x) const;

  float dropout_;
  int index_;
  Resize resize_;
  Norm norm1_;
  Conv conv1_;
  Norm norm2_;
  Conv conv2_;
  std::optional<Conv> shortcut_;
};

class SelfAttention {
 public:
  SelfAttention(Layout& layout, const std::string& name, int channels,
                const NetworkSettings& settings);

  at::Tensor operator()(Pass& pass, const at::Tensor& x) const {
    const auto [normalised, input] = norm_.start_branch(pass, x);
    return attention_(pass, normalised, input);
  }

 private:
  Norm norm_;
  Attention attention_;
};

}  // namespace shape::nets
