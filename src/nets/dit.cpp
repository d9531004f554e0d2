#include <cmath>

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/silu.h>
#include <fmt/format.h>

#include "nets/architectures.hpp"
#include "nets/embedding.hpp"
#include "ops/convolution.hpp"
#include "ops/elementwise.hpp"
#include "ops/transformer.hpp"

// Tokens stay on their grid, as the pixels of a channels-last image, so that the U-Net's layers
// serve here too.
namespace shape::nets {
namespace {

/// Makes a token of each patch × patch square, pixel by pixel.
at::Tensor to_tokens(const at::Tensor& x, int64_t patch) {
  const int64_t height = x.size(2) / patch;
  const int64_t width = x.size(3) / patch;
  return x.reshape({x.size(0), x.size(1), height, patch, width, patch})
      .permute({0, 2, 4, 3, 5, 1})
      .reshape({x.size(0), height, width, -1})
      .permute({0, 3, 1, 2});
}

at::Tensor to_pixels(const at::Tensor& x, int64_t patch) {
  return x.reshape({x.size(0), patch, patch, -1, x.size(2), x.size(3)})
      .permute({0, 4, 1, 5, 2, 3})
      .reshape({x.size(0), x.size(2) * patch, x.size(3) * patch, -1})
      .permute({0, 3, 1, 2});
}

/// Half of a token's channels tell its column, and half its row.
at::Tensor positions_like(const at::Tensor& tokens) {
  const Sinusoids sinusoids{static_cast<int>(tokens.size(1) / 2)};
  const auto along = [&](int dim, int across) {
    return sinusoids(at::arange(tokens.size(dim), tokens.options().dtype(at::kFloat)))
        .to(tokens.dtype())
        .unsqueeze(across)
        .expand({tokens.size(2), tokens.size(3), -1});
  };
  return at::cat({along(3, 0), along(2, 1)}, 2).permute({2, 0, 1}).expand_as(tokens);
}

/// A linear layer on tokens, stored as the convolution that it is on pixels.
class PatchEmbedding {
 public:
  PatchEmbedding(Layout& layout, int channels, const DitSettings& dit)
      : weight_(layout.add({{"pos_embed.proj.weight",
                             {dit.width, channels, dit.patch, dit.patch},
                             Init::uniform,
                             std::sqrt(6.F / (channels * dit.patch * dit.patch + dit.width))}})),
        bias_(layout.add({{"pos_embed.proj.bias", {dit.width}}})) {}

  at::Tensor operator()(Pass& pass, const at::Tensor& tokens) const {
    const at::Tensor matrix = pass.weights[weight_].permute({0, 2, 3, 1}).flatten(1);
    return ops::convolve(pass.device, tokens, ops::at_every_pixel(matrix), pass.weights[bias_]);
  }

 private:
  Parameter weight_;
  Parameter bias_;
};

/// The residual stream, and the last layer's output, which joins it as the next layer begins.
struct Stream {
  at::Tensor x;
  ops::Branch pending;

  at::Tensor normalised(const Pass& pass, const at::Tensor& shift, const at::Tensor& scale) {
    const ops::Joined joined = ops::join(pass.device, x, pending, shift, scale);
    x = joined.stream;
    return joined.normalised;
  }
};

/// adaLN-Zero: the gates begin at zero, so the block begins as the identity.
class Block {
 public:
  Block(Layout& layout, const std::string& name, const DitSettings& dit)
      : modulation_(layout, name + ".norm1.linear", dit.width, 6 * dit.width, Start::zeros),
        attention_(layout, name + ".attn1", dit.width, {dit.heads, Start::glorot, Start::glorot}),
        widen_(layout, name + ".ff.net.0.proj", dit.width, 4 * dit.width),
        narrow_(layout, name + ".ff.net.2", 4 * dit.width, dit.width) {}

  void operator()(Pass& pass, Stream& stream, const at::Tensor& embedding) const {
    // A shift, a scale and a gate for each of the two layers.
    const std::vector<at::Tensor> by = modulation_(pass, embedding).chunk(6, 1);
    stream.pending = {attention_(pass, stream.normalised(pass, by[0], by[1])), by[2]};
    const at::Tensor wide = widen_.of_pixels(pass, stream.normalised(pass, by[3], by[4]));
    stream.pending = {narrow_.of_pixels(pass, ops::gelu(pass.device, wide)), by[5]};
  }

 private:
  Linear modulation_;
  Attention attention_;
  Linear widen_;
  Linear narrow_;
};

std::vector<Block> add_blocks(Layout& layout, const DitSettings& dit) {
  std::vector<Block> blocks;
  blocks.reserve(dit.depth);
  for (int i = 0; i < dit.depth; ++i)
    blocks.emplace_back(layout, fmt::format("transformer_blocks.{}", i), dit);
  return blocks;
}

class DiT final : public Backbone {
 public:
  DiT(const DitSettings& dit, int in, int out, int classes)
      : patch_(dit.patch),
        embedding_(layout_, {.sinusoids = {.channels = 256, .cosines_first = true},
                             .width = dit.width,
                             .start = Start::small,
                             .classes = classes,
                             .class_deviation = 0.02F}),
        first_(layout_, in, dit),
        blocks_(add_blocks(layout_, dit)),
        last_modulation_(layout_, "proj_out_1", dit.width, 2 * dit.width, Start::zeros),
        last_(layout_, "proj_out_2", dit.width, patch_ * patch_ * out, Start::zeros) {}

  const Layout& layout() const override { return layout_; }

  at::Tensor forward(Pass& pass, const at::Tensor& x, const at::Tensor& condition) const override {
    const at::Tensor embedding = at::silu(embedding_(pass, condition));
    const at::Tensor tokens = first_(pass, to_tokens(x, patch_).to(pass.device.precision));
    Stream stream{positions_like(tokens), {tokens, tokens.new_ones({1, tokens.size(1)})}};
    for (const Block& block : blocks_) block(pass, stream, embedding);
    const std::vector<at::Tensor> by = last_modulation_(pass, embedding).chunk(2, 1);
    const at::Tensor out = last_.of_pixels(pass, stream.normalised(pass, by[0], by[1]));
    return to_pixels(out.to(at::kFloat), patch_);
  }

 private:
  int patch_;
  Layout layout_;
  Embedding embedding_;
  PatchEmbedding first_;
  std::vector<Block> blocks_;
  Linear last_modulation_;
  Linear last_;
};

}  // namespace

std::unique_ptr<Backbone> make_dit(const NetworkSettings& settings, int image_channels,
                                   int classes) {
  const int out = settings.learned_variance ? 2 * image_channels : image_channels;
  return std::make_unique<DiT>(settings.dit, image_channels, out, classes);
}

}  // namespace shape::nets
