// DINOv2 (Oquab et al., 2023) under transformers' names, fed as Stein et al. (2023) feed it.
#include <cmath>

#include <ATen/ops/cat.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/mkldnn_convolution.h>
#include <ATen/ops/scaled_dot_product_attention.h>
#include <ATen/ops/tensor.h>
#include <ATen/ops/upsample_bicubic2d.h>
#include <fmt/format.h>

#include "features/batched_extractor.hpp"
#include "features/resize.hpp"
#include "features/weight_file.hpp"

namespace shape::features {
namespace {

constexpr int kPatch = 14;
constexpr int kHeadChannels = 64;  // in every size of DINOv2; the weights do not say
constexpr double kNormEpsilon = 1e-6;

struct Affine {
  at::Tensor weight;
  at::Tensor bias;

  at::Tensor linear(const at::Tensor& x) const {
    if (!x.is_cpu()) return at::linear(x, weight, bias);
    // As a convolution it goes to oneDNN, which on AMD's processors is twice as fast as MKL.
    const at::Tensor pixels = x.contiguous().unsqueeze(2).permute({0, 3, 1, 2});
    const at::Tensor filters = weight.unsqueeze(2).unsqueeze(3);
    return at::mkldnn_convolution(pixels, filters, bias, {0, 0}, {1, 1}, {1, 1}, 1)
        .squeeze(3)
        .transpose(1, 2);
  }
  at::Tensor norm(const at::Tensor& x) const {
    return at::layer_norm(x, weight.sizes(), weight, bias, kNormEpsilon);
  }
};

struct Loader {
  const WeightFile& file;
  c10::Device where;
  std::string prefix;

  at::Tensor tensor(const std::string& name, at::IntArrayRef shape) const {
    return file.get(prefix + name, shape).to(where);
  }
  Affine affine(const std::string& name, at::IntArrayRef shape) const {
    const at::Tensor weight = tensor(name + ".weight", shape);
    return {weight, tensor(name + ".bias", {weight.size(0)})};
  }
  /// With the LayerScale that follows it folded in.
  Affine scaled(const std::string& name, at::IntArrayRef shape, const std::string& scale) const {
    const Affine plain = affine(name, shape);
    const at::Tensor gain = tensor(scale + ".lambda1", {shape[0]});
    return {plain.weight.mul(gain.unsqueeze(1)), plain.bias.mul(gain)};
  }
};

class Layer {
 public:
  Layer(const Loader& load, int64_t width)
      : attention_norm_(load.affine("norm1", {width})),
        query_(load.affine("attention.attention.query", {width, width})),
        key_(load.affine("attention.attention.key", {width, width})),
        value_(load.affine("attention.attention.value", {width, width})),
        mix_(load.scaled("attention.output.dense", {width, width}, "layer_scale1")),
        mlp_norm_(load.affine("norm2", {width})),
        widen_(load.affine("mlp.fc1", {WeightFile::kAny, width})),
        narrow_(load.scaled("mlp.fc2", {width, widen_.weight.size(0)}, "layer_scale2")) {}

  /// The new values of the first `wanted` tokens.
  at::Tensor operator()(const at::Tensor& tokens, int64_t wanted) const {
    const auto heads = [](const at::Tensor& x) {
      return x.unflatten(2, {-1, kHeadChannels}).transpose(1, 2);
    };
    const at::Tensor normed = attention_norm_.norm(tokens);
    const at::Tensor attended =
        at::scaled_dot_product_attention(heads(query_.linear(normed.slice(1, 0, wanted))),
                                         heads(key_.linear(normed)), heads(value_.linear(normed)));
    const at::Tensor h =
        mix_.linear(attended.transpose(1, 2).flatten(2)).add_(tokens.slice(1, 0, wanted));
    at::Tensor hidden = widen_.linear(mlp_norm_.norm(h));
    return narrow_.linear(at::gelu_(hidden)).add_(h);
  }

 private:
  Affine attention_norm_;
  Affine query_;
  Affine key_;
  Affine value_;
  Affine mix_;
  Affine mlp_norm_;
  Affine widen_;
  Affine narrow_;
};

/// Turns pictures into tokens: the class token, and then one for each patch.
class Embedding {
 public:
  Embedding(const Loader& load, int64_t width, int grid)
      : grid_(grid),
        mean_(at::tensor({0.485F, 0.456F, 0.406F}).view({3, 1, 1}).to(load.where)),
        deviation_(at::tensor({0.229F, 0.224F, 0.225F}).view({3, 1, 1}).to(load.where)),
        projection_(load.affine("patch_embeddings.projection", {width, 3, kPatch, kPatch})) {
    projection_.weight = projection_.weight.flatten(1);
    const at::Tensor positions = load.tensor("position_embeddings", {1, WeightFile::kAny, width});
    const int64_t side = std::lround(std::sqrt(positions.size(1) - 1));
    if (side == 0 || side * side + 1 != positions.size(1)) {
      load.file.refuse("its position embeddings are not those of a square");
    }
    class_token_ = load.tensor("cls_token", {1, 1, width}).add(positions.slice(1, 0, 1));
    const at::Tensor trained = positions.slice(1, 1).transpose(1, 2).unflatten(2, {side, side});
    positions_ = at::upsample_bicubic2d(trained, {grid, grid}, /*align_corners=*/false)
                     .flatten(2)
                     .transpose(1, 2)
                     .contiguous();
  }

  at::Tensor operator()(const at::Tensor& pictures) const {
    const int64_t count = pictures.size(0);
    const at::Tensor patches = resize_bicubic_as_pillow(pictures, grid_ * kPatch)
                                   .div_(255)
                                   .sub(mean_)  // which also spreads grey over three channels
                                   .div_(deviation_)
                                   .reshape({count, 3, grid_, kPatch, grid_, kPatch})
                                   .permute({0, 2, 4, 1, 3, 5})
                                   .reshape({count, int64_t{grid_} * grid_, -1});
    return at::cat(
        {class_token_.expand({count, -1, -1}), projection_.linear(patches).add_(positions_)}, 1);
  }

 private:
  int grid_;
  at::Tensor mean_;  ///< of ImageNet's pixels
  at::Tensor deviation_;
  Affine projection_;
  at::Tensor class_token_;
  at::Tensor positions_;
};

class Dinov2 : public BatchedExtractor {
 public:
  Dinov2(c10::Device where, const WeightFile& file, int64_t width, int grid)
      : BatchedExtractor(where, {width}),
        embedding_({file, where, "embeddings."}, width, grid),
        last_norm_(Loader{file, where}.affine("layernorm", {width})) {
    const auto next = [&] { return fmt::format("encoder.layer.{}.", layers_.size()); };
    do {
      layers_.emplace_back(Loader{file, where, next()}, width);
    } while (file.has(next() + "norm1.weight"));
  }

 private:
  std::vector<at::Tensor> extract(const at::Tensor& pictures) const override {
    at::Tensor tokens = embedding_(pictures);
    for (const Layer& layer : layers_) {
      tokens = layer(tokens, &layer == &layers_.back() ? 1 : tokens.size(1));
    }
    return {last_norm_.norm(tokens.squeeze(1))};
  }

  Embedding embedding_;
  std::vector<Layer> layers_;
  Affine last_norm_;
};

}  // namespace

std::unique_ptr<Extractor> load_dinov2(c10::Device where, const std::filesystem::path& weights,
                                       int grid) {
  const WeightFile file(weights, parse_safetensors);
  const int64_t width = file.get("embeddings.cls_token", {1, 1, WeightFile::kAny}).size(2);
  if (width % kHeadChannels != 0) file.refuse("its width is not a whole number of heads");
  return std::make_unique<Dinov2>(where, file, width, grid);
}

}  // namespace shape::features
