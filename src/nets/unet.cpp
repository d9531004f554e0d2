#include <algorithm>

#include <ATen/ops/silu.h>
#include <fmt/format.h>

#include "nets/architectures.hpp"
#include "nets/embedding.hpp"
#include "nets/unet_blocks.hpp"

namespace shape::nets {
namespace {

/// Moves each patch × patch square into the channels, in the order of pixel_unshuffle.
at::Tensor fold(const at::Tensor& x, int64_t patch) {
  const int64_t height = x.size(2) / patch;
  const int64_t width = x.size(3) / patch;
  return x.reshape({x.size(0), x.size(1), height, patch, width, patch})
      .permute({0, 2, 4, 1, 3, 5})
      .reshape({x.size(0), height, width, -1})
      .permute({0, 3, 1, 2});
}

at::Tensor unfold(const at::Tensor& x, int64_t patch) {
  return x.reshape({x.size(0), -1, patch, patch, x.size(2), x.size(3)})
      .permute({0, 4, 2, 5, 3, 1})
      .reshape({x.size(0), x.size(2) * patch, x.size(3) * patch, -1})
      .permute({0, 3, 1, 2});
}

class UNet final : public Backbone {
 public:
  UNet(const NetworkSettings& settings, int image_channels, int classes);

  const Layout& layout() const override { return layout_; }
  at::Tensor forward(Pass& pass, const at::Tensor& x, const at::Tensor& condition) const override;

 private:
  struct Block {
    Residual residual;
    std::optional<SelfAttention> attention;
  };
  /// DDPM leaves a level by a convolution, and ADM by a residual block.
  struct Level {
    std::vector<Block> blocks;
    std::optional<Conv> resize;
    std::optional<Block> resizing_block;
  };

  /// What the time layers need to know of a residual block.
  struct Steered {
    std::string name;
    int in;
    int out;
  };

  int first_width() const { return settings_.channels * settings_.multipliers.front(); }
  Block add_residual(const std::string& name, int in, int out, Resize resize);
  Block add_block(const std::string& level, int index, int in, int out, bool attends);
  void add_resizer(Level& level, const std::string& name, int width, Resize resize);
  void add_time_layers(int classes);
  /// For each residual block, in the order in which they run.
  std::vector<Steering> steerings(Pass& pass, const at::Tensor& condition) const;

  NetworkSettings settings_;
  Dialect dialect_;
  Layout layout_;
  std::vector<Steered> residuals_;
  std::optional<Conv> first_;
  std::vector<Level> down_;
  std::vector<Block> middle_;
  std::vector<Level> up_;
  std::optional<Norm> last_norm_;
  std::optional<Conv> last_;
  std::optional<Embedding> embedding_;
  std::optional<Linear> projections_;
  Parameter conv1_biases_;
};

UNet::UNet(const NetworkSettings& settings, int image_channels, int classes)
    : settings_(settings), dialect_(settings) {
  const int levels = static_cast<int>(settings.multipliers.size());
  const int folded_channels = image_channels * settings.patch * settings.patch;
  const auto attends = [&](int level) {
    return std::ranges::count(settings.attention_levels, level) > 0;
  };

  int width = first_width();
  first_ = Conv(layout_, "conv_in", folded_channels, width, {.start = dialect_.start});
  std::vector<int> skips = {width};
  for (int level = 0; level < levels; ++level) {
    const std::string name = fmt::format("down_blocks.{}", level);
    const int out = settings.channels * settings.multipliers[level];
    Level& down = down_.emplace_back();
    for (int i = 0; i < settings.blocks; ++i) {
      down.blocks.push_back(add_block(name, i, std::exchange(width, out), out, attends(level)));
      skips.push_back(width);
    }
    if (level == levels - 1) break;
    add_resizer(down, name + ".downsamplers.0", width, Resize::halve);
    skips.push_back(width);
  }

  const bool middle_attends = dialect_.adm || !settings.attention_levels.empty();
  middle_.push_back(add_block("mid_block", 0, width, width, middle_attends));
  middle_.push_back(add_block("mid_block", 1, width, width, false));

  for (int level = levels - 1; level >= 0; --level) {
    const std::string name = fmt::format("up_blocks.{}", levels - 1 - level);
    const int out = settings.channels * settings.multipliers[level];
    Level& up = up_.emplace_back();
    for (int i = 0; i <= settings.blocks; ++i) {
      const int in = std::exchange(width, out) + skips.back();
      skips.pop_back();
      up.blocks.push_back(add_block(name, i, in, out, attends(level)));
    }
    if (level > 0) add_resizer(up, name + ".upsamplers.0", width, Resize::twice);
  }

  last_norm_.emplace(layout_, "conv_norm_out", width, settings);
  last_ = Conv(layout_, "conv_out", width, folded_channels * (settings.learned_variance ? 2 : 1),
               {.start = Start::zeros});
  add_time_layers(classes);
}

UNet::Block UNet::add_residual(const std::string& name, int in, int out, Resize resize) {
  const auto index = static_cast<int>(residuals_.size());
  residuals_.push_back({name, in, out});
  return {Residual(layout_, name, in, out, settings_, index, resize)};
}

UNet::Block UNet::add_block(const std::string& level, int index, int in, int out, bool attends) {
  Block block = add_residual(fmt::format("{}.resnets.{}", level, index), in, out, Resize::none);
  if (attends) {
    block.attention.emplace(layout_, fmt::format("{}.attentions.{}", level, index), out, settings_);
  }
  return block;
}

void UNet::add_resizer(Level& level, const std::string& name, int width, Resize resize) {
  if (dialect_.adm) {
    level.resizing_block = add_residual(name, width, width, resize);
  } else {
    level.resize =
        Conv(layout_, name + ".conv", width, width, {.stride = resize == Resize::halve ? 2 : 1});
  }
}

void UNet::add_time_layers(int classes) {
  // Their gradients are complete only at the very end, and must not hold up the last layers'.
  layout_.close_bucket();
  const int embedding = 4 * first_width();
  std::vector<std::pair<std::string, int>> projections;
  std::vector<Part> biases;
  for (const auto& [name, in, out] : residuals_) {
    projections.emplace_back(name + ".time_emb_proj", dialect_.adm ? 2 * out : out);
    biases.push_back(bias_part(name + ".conv1", out, 9 * in, dialect_.start));
  }
  embedding_.emplace(layout_, EmbeddingOptions{.sinusoids = {.channels = first_width(),
                                                             .cosines_first = dialect_.adm,
                                                             .ends_slowest = !dialect_.adm},
                                               .width = embedding,
                                               .start = dialect_.start,
                                               .classes = classes,
                                               .class_deviation = 1});
  projections_.emplace(layout_, projections, embedding, dialect_.start);
  conv1_biases_ = layout_.add(std::move(biases));
}

std::vector<Steering> UNet::steerings(Pass& pass, const at::Tensor& condition) const {
  std::vector<int64_t> widths;
  std::vector<int64_t> twice;
  for (const Steered& block : residuals_) {
    widths.push_back(block.out);
    twice.push_back(2 * block.out);
  }
  const at::Tensor projected = (*projections_)(pass, at::silu((*embedding_)(pass, condition)));
  const at::Tensor biases = pass.weights[conv1_biases_].unsqueeze(0);

  std::vector<Steering> all;
  for (const at::Tensor& shift :
       (dialect_.adm ? biases : projected.add(biases)).split_with_sizes(widths, 1))
    all.push_back({shift});
  if (!dialect_.adm) return all;
  auto steering = all.begin();
  for (const at::Tensor& modulation : projected.split_with_sizes(twice, 1))
    steering++->modulation = modulation;
  return all;
}

at::Tensor UNet::forward(Pass& pass, const at::Tensor& x, const at::Tensor& condition) const {
  const std::vector<Steering> all_steerings = steerings(pass, condition);
  auto steering = all_steerings.begin();
  const auto run = [&](const Block& block, const at::Tensor& in,
                       const std::optional<at::Tensor>& skip = {}) {
    const at::Tensor out = block.residual(pass, in, skip, *steering++);
    return block.attention ? (*block.attention)(pass, out) : out;
  };

  at::Tensor h = (*first_)(pass, fold(x, settings_.patch).to(pass.device.precision));
  std::vector<at::Tensor> skips = {h};
  for (const Level& level : down_) {
    for (const Block& block : level.blocks) h = skips.emplace_back(run(block, h));
    if (level.resize) h = skips.emplace_back((*level.resize)(pass, h));
    if (level.resizing_block) h = skips.emplace_back(run(*level.resizing_block, h));
  }
  for (const Block& block : middle_) h = run(block, h);
  for (const Level& level : up_) {
    for (const Block& block : level.blocks) {
      h = run(block, h, skips.back());
      skips.pop_back();
    }
    if (level.resize) h = level.resize->of_doubled(pass, h);
    if (level.resizing_block) h = run(*level.resizing_block, h);
  }
  return unfold((*last_)(pass, (*last_norm_)(pass, h)).to(at::kFloat), settings_.patch);
}

}  // namespace

std::unique_ptr<Backbone> make_unet(const NetworkSettings& settings, int image_channels,
                                    int classes) {
  return std::make_unique<UNet>(settings, image_channels, classes);
}

}  // namespace shape::nets
