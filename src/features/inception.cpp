// TensorFlow's Inception of 2015-12-05, under the names that its published PyTorch weights use.
#include <array>
#include <optional>

#include <ATen/ops/avg_pool2d.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/max_pool2d.h>

#include "features/batched_extractor.hpp"
#include "features/resize.hpp"
#include "features/weight_file.hpp"
#include "ops/convolution.hpp"

namespace shape::features {
namespace {

constexpr int kSide = 299;
constexpr int kPooledFeatures = 2048;
constexpr double kNormEpsilon = 1e-3;

// sFID takes the first channels of TensorFlow's `mixed_6/conv`. Its blocks count from `mixed`, here
// Mixed_5b, so that is Mixed_6d's branch1x1 after the ReLU, with which the block's output begins.
constexpr std::string_view kSpatialBlock = "Mixed_6d";
constexpr int kSpatialChannels = 7;
constexpr int kSpatialFeatures = 17 * 17 * kSpatialChannels;

enum class Window { padded, unpadded, halving };

/// A convolution, its BatchNorm and a ReLU.
struct LayerPlan {
  std::string name;
  int channels;
  int height = 1;
  int width = 1;
  Window window = Window::padded;
};

/// Layers in a row, and then perhaps several side by side.
struct BranchPlan {
  std::vector<LayerPlan> chain;
  std::vector<LayerPlan> fork;
};

enum class Pool { average, maximum, halving };

/// Branches on one input, and a last one that pools it. Their outputs are joined in that order.
struct BlockPlan {
  std::string name;
  std::vector<BranchPlan> branches;
  Pool pool;
  int pool_channels = 0;  ///< of the 1 × 1 layer after it, which a halving pool lacks
};

BranchPlan chain(std::initializer_list<LayerPlan> layers) { return {layers}; }

BlockPlan block_at_35(std::string name, int pool_channels) {
  return {
      std::move(name),
      {chain({{"branch1x1", 64}}), chain({{"branch5x5_1", 48}, {"branch5x5_2", 64, 5, 5}}),
       chain({{"branch3x3dbl_1", 64}, {"branch3x3dbl_2", 96, 3, 3}, {"branch3x3dbl_3", 96, 3, 3}})},
      Pool::average,
      pool_channels};
}

BlockPlan block_from_35_to_17(std::string name) {
  return {std::move(name),
          {chain({{"branch3x3", 384, 3, 3, Window::halving}}),
           chain({{"branch3x3dbl_1", 64},
                  {"branch3x3dbl_2", 96, 3, 3},
                  {"branch3x3dbl_3", 96, 3, 3, Window::halving}})},
          Pool::halving};
}

BlockPlan block_at_17(std::string name, int inner) {
  return {
      std::move(name),
      {chain({{"branch1x1", 192}}),
       chain({{"branch7x7_1", inner}, {"branch7x7_2", inner, 1, 7}, {"branch7x7_3", 192, 7, 1}}),
       chain({{"branch7x7dbl_1", inner},
              {"branch7x7dbl_2", inner, 7, 1},
              {"branch7x7dbl_3", inner, 1, 7},
              {"branch7x7dbl_4", inner, 7, 1},
              {"branch7x7dbl_5", 192, 1, 7}})},
      Pool::average,
      192};
}

BlockPlan block_from_17_to_8(std::string name) {
  return {std::move(name),
          {chain({{"branch3x3_1", 192}, {"branch3x3_2", 320, 3, 3, Window::halving}}),
           chain({{"branch7x7x3_1", 192},
                  {"branch7x7x3_2", 192, 1, 7},
                  {"branch7x7x3_3", 192, 7, 1},
                  {"branch7x7x3_4", 192, 3, 3, Window::halving}})},
          Pool::halving};
}

BlockPlan block_at_8(std::string name, Pool pool) {
  return {std::move(name),
          {chain({{"branch1x1", 320}}),
           {.chain = {{"branch3x3_1", 384}},
            .fork = {{"branch3x3_2a", 384, 1, 3}, {"branch3x3_2b", 384, 3, 1}}},
           {.chain = {{"branch3x3dbl_1", 448}, {"branch3x3dbl_2", 384, 3, 3}},
            .fork = {{"branch3x3dbl_3a", 384, 1, 3}, {"branch3x3dbl_3b", 384, 3, 1}}}},
          pool,
          192};
}

std::vector<BlockPlan> block_plans() {
  return {block_at_35("Mixed_5b", 32), block_at_35("Mixed_5c", 64), block_at_35("Mixed_5d", 64),
          block_from_35_to_17("Mixed_6a"), block_at_17("Mixed_6b", 128),
          block_at_17("Mixed_6c", 160), block_at_17("Mixed_6d", 160), block_at_17("Mixed_6e", 192),
          block_from_17_to_8("Mixed_7a"), block_at_8("Mixed_7b", Pool::average),
          // The paper averages here too, but the published graph does not.
          block_at_8("Mixed_7c", Pool::maximum)};
}

/// A convolution with its BatchNorm folded in. The ReLU is left to the caller.
struct Convolution {
  at::Tensor weight;
  at::Tensor bias;
  int64_t stride = 1;
  std::array<int64_t, 2> padding{};

  int64_t channels() const { return weight.size(0); }
  at::Tensor operator()(const at::Tensor& x) const {
    if (!x.is_cpu() || stride != 1 || weight.size(2) != 3 || weight.size(3) != 3) {
      return at::conv2d(x.contiguous(at::MemoryFormat::ChannelsLast), weight, bias, stride,
                        padding);
    }
    // SHAPE's own takes a quarter of the multiplications, but always pads.
    static const device::Device cpu = device::Device::cpu({});
    const at::Tensor y = ops::convolve(cpu, x, weight, bias);
    return padding[0] == 1 ? y : y.slice(2, 1, -1).slice(3, 1, -1);
  }
};

struct Loader {
  const WeightFile& file;
  c10::Device where;
  std::string prefix;

  Convolution operator()(const LayerPlan& plan, int64_t inputs) const {
    const std::string name = prefix + plan.name;
    const auto norm = [&](const char* part) {
      return file.get(name + ".bn." + part, {plan.channels}).to(at::kDouble);
    };
    const at::Tensor weight =
        file.get(name + ".conv.weight", {plan.channels, inputs, plan.height, plan.width});
    const at::Tensor gain = norm("weight").div(norm("running_var").add(kNormEpsilon).sqrt());
    Convolution folded{weight.mul(gain.to(at::kFloat).view({-1, 1, 1, 1}))
                           .to(where)
                           .contiguous(at::MemoryFormat::ChannelsLast),
                       norm("bias").sub(norm("running_mean").mul(gain)).to(where, at::kFloat)};
    if (plan.window == Window::halving) folded.stride = 2;
    if (plan.window == Window::padded) folded.padding = {plan.height / 2, plan.width / 2};
    return folded;
  }
};

at::Tensor halve(const at::Tensor& x) { return at::max_pool2d(x, 3, 2); }

class Stem {
 public:
  explicit Stem(const Loader& load)
      : layers_{load({"Conv2d_1a_3x3", 32, 3, 3, Window::halving}, 3),
                load({"Conv2d_2a_3x3", 32, 3, 3, Window::unpadded}, 32),
                load({"Conv2d_2b_3x3", 64, 3, 3}, 32), load({"Conv2d_3b_1x1", 80}, 64),
                load({"Conv2d_4a_3x3", 192, 3, 3, Window::unpadded}, 80)} {}

  int64_t channels() const { return layers_.back().channels(); }

  at::Tensor operator()(const at::Tensor& x) const {
    // A ReLU commutes with a maximum, after which it has a quarter of the work.
    const at::Tensor h = halve(layers_[2](layers_[1](layers_[0](x).relu_()).relu_())).relu_();
    return halve(layers_[4](layers_[3](h).relu_())).relu_();
  }

 private:
  std::array<Convolution, 5> layers_;
};

/// The 1 × 1 convolutions that read a block's input run as one. That includes the one after an
/// average pool: the two commute, and the pool then has far fewer channels to average.
class Block {
 public:
  Block(const BlockPlan& plan, const Loader& load, int64_t inputs)
      : name_(plan.name), pool_(plan.pool) {
    std::vector<at::Tensor> weights;
    std::vector<at::Tensor> biases;
    const auto merge = [&](const Convolution& layer) {
      weights.push_back(layer.weight);
      biases.push_back(layer.bias);
      merged_channels_.push_back(layer.channels());
    };
    for (const BranchPlan& branch_plan : plan.branches) {
      Branch& branch = branches_.emplace_back(load_branch(branch_plan, load, inputs));
      if (branch_plan.chain[0].height * branch_plan.chain[0].width > 1) continue;
      branch.merged_part = weights.size();
      merge(branch.chain.front());
      branch.chain.erase(branch.chain.begin());
    }
    const LayerPlan after_pool{"branch_pool", plan.pool_channels};
    if (pool_ == Pool::average) merge(load(after_pool, inputs));
    if (pool_ == Pool::maximum) after_maximum_ = load(after_pool, inputs);
    channels_ += pool_ == Pool::halving ? inputs : plan.pool_channels;
    merged_ = {at::cat(weights).contiguous(at::MemoryFormat::ChannelsLast), at::cat(biases)};
  }

  const std::string& name() const { return name_; }
  int64_t channels() const { return channels_; }

  at::Tensor operator()(const at::Tensor& x) const {
    const std::vector<at::Tensor> parts = merged_(x).split_with_sizes(merged_channels_, 1);
    std::vector<at::Tensor> outputs;
    for (const Branch& branch : branches_) {
      at::Tensor h = branch.merged_part ? parts[*branch.merged_part].relu() : x;
      for (const Convolution& layer : branch.chain) h = layer(h).relu_();
      for (const Convolution& layer : branch.fork) outputs.push_back(layer(h).relu_());
      if (branch.fork.empty()) outputs.push_back(h);
    }
    outputs.push_back(pooled(x, parts.back()));
    return at::cat(outputs, 1);
  }

 private:
  struct Branch {
    std::optional<size_t> merged_part;  ///< its input, if that is not the block's
    std::vector<Convolution> chain;
    std::vector<Convolution> fork;
  };

  Branch load_branch(const BranchPlan& plan, const Loader& load, int64_t inputs) {
    Branch branch;
    for (const LayerPlan& layer : plan.chain) {
      inputs = branch.chain.emplace_back(load(layer, inputs)).channels();
    }
    for (const LayerPlan& layer : plan.fork) {
      channels_ += branch.fork.emplace_back(load(layer, inputs)).channels();
    }
    if (plan.fork.empty()) channels_ += inputs;
    return branch;
  }

  at::Tensor pooled(const at::Tensor& x, const at::Tensor& last_part) const {
    if (pool_ == Pool::halving) return halve(x);
    if (pool_ == Pool::maximum) return after_maximum_(at::max_pool2d(x, 3, 1, 1)).relu_();
    return at::avg_pool2d(last_part.contiguous(at::MemoryFormat::ChannelsLast), 3, 1, 1,
                          /*ceil_mode=*/false, /*count_include_pad=*/false)
        .relu_();
  }

  std::string name_;
  Pool pool_;
  int64_t channels_ = 0;
  Convolution merged_;
  std::vector<int64_t> merged_channels_;
  std::vector<Branch> branches_;
  Convolution after_maximum_;
};

class Inception : public BatchedExtractor {
 public:
  Inception(c10::Device where, const WeightFile& file)
      : BatchedExtractor(where, {kPooledFeatures, kSpatialFeatures}), stem_({file, where}) {
    int64_t channels = stem_.channels();
    for (const BlockPlan& plan : block_plans()) {
      channels =
          blocks_.emplace_back(plan, Loader{file, where, plan.name + "."}, channels).channels();
    }
  }

 private:
  std::vector<at::Tensor> extract(const at::Tensor& pictures) const override {
    const at::Tensor scaled = resize_bilinear_as_tensorflow(pictures, kSide).sub_(128).div_(128);
    at::Tensor h = stem_(scaled.expand({-1, 3, -1, -1}));
    at::Tensor spatial;
    for (const Block& block : blocks_) {
      h = block(h);
      if (block.name() != kSpatialBlock) continue;
      spatial = h.slice(1, 0, kSpatialChannels).permute({0, 2, 3, 1}).flatten(1);
    }
    return {h.mean({2, 3}), spatial};
  }

  Stem stem_;
  std::vector<Block> blocks_;
};

}  // namespace

std::unique_ptr<Extractor> load_inception(c10::Device where, const std::filesystem::path& weights) {
  return std::make_unique<Inception>(where, WeightFile(weights, parse_legacy_torch));
}

}  // namespace shape::features
