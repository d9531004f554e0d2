#include <algorithm>
#include <numeric>

#include <fmt/format.h>

#include "exchange/config.hpp"
#include "exchange/pipeline.hpp"

namespace shape::exchange {
namespace {

constexpr int kWidest = 1024;

constexpr const char* kDefaults = R"({
  "_class_name": "UNet2DModel", "sample_size": null, "in_channels": 3, "out_channels": 3,
  "center_input_sample": false, "time_embedding_type": "positional", "time_embedding_dim": null,
  "freq_shift": 0, "flip_sin_to_cos": true, "mid_block_type": "UNetMidBlock2D",
  "down_block_types": ["DownBlock2D", "AttnDownBlock2D", "AttnDownBlock2D", "AttnDownBlock2D"],
  "up_block_types": ["AttnUpBlock2D", "AttnUpBlock2D", "AttnUpBlock2D", "UpBlock2D"],
  "block_out_channels": [224, 448, 672, 896], "layers_per_block": 2, "mid_block_scale_factor": 1,
  "downsample_padding": 1, "downsample_type": "conv", "upsample_type": "conv", "dropout": 0.0,
  "act_fn": "silu", "attention_head_dim": 8, "norm_num_groups": 32, "attn_norm_num_groups": null,
  "norm_eps": 1e-5, "resnet_time_scale_shift": "default", "add_attention": true,
  "class_embed_type": null, "num_class_embeds": null, "num_train_timesteps": null})";

/// What SHAPE's U-Net has no setting for.
constexpr const char* kFixed = R"({
  "_class_name": "UNet2DModel", "center_input_sample": false, "time_embedding_type": "positional",
  "freq_shift": 1, "flip_sin_to_cos": false, "mid_block_type": "UNetMidBlock2D",
  "mid_block_scale_factor": 1, "downsample_padding": 0, "downsample_type": "conv",
  "upsample_type": "conv", "act_fn": "silu", "norm_eps": 1e-6,
  "resnet_time_scale_shift": "default", "class_embed_type": null, "num_class_embeds": null})";

/// The keys whose values follow from others'.
Json wiring(const UNet& unet) {
  const NetworkSettings& network = unet.network;
  std::vector<std::string> down;
  std::vector<std::string> up;
  for (int level = 0; level < std::ssize(network.multipliers); ++level) {
    const std::string kind = std::ranges::count(network.attention_levels, level) > 0 ? "Attn" : "";
    down.push_back(kind + "DownBlock2D");
    up.insert(up.begin(), kind + "UpBlock2D");
  }
  Json json = Json::parse(kFixed);
  json["down_block_types"] = down;
  json["up_block_types"] = up;
  json["add_attention"] = !network.attention_levels.empty();
  json["out_channels"] = unet.image_channels;
  return json;
}

/// Empty unless there are so many, each from 1 to `high`.
std::vector<int> integers(const Json& list, size_t fewest, size_t most, int high) {
  const auto fits = [&](const Json& item) { return is_integer_in(item, 1, high); };
  const bool is_sound = list.is_array() && list.size() >= fewest && list.size() <= most &&
                        std::ranges::all_of(list, fits);
  return is_sound ? list.get<std::vector<int>>() : std::vector<int>();
}

void read_levels(Config& config, NetworkSettings& network) {
  network.groups = config.integer("norm_num_groups", 1, kWidest);
  network.multipliers = integers(config["block_out_channels"], 1, 10, kWidest);
  network.channels = 0;
  for (const int width : network.multipliers) network.channels = std::gcd(network.channels, width);
  config.require(
      "block_out_channels",
      network.channels > 0 && network.channels % std::lcm(8, network.groups) == 0,
      fmt::format("1 to 10 multiples of 8 and of norm_num_groups, each up to {}", kWidest));
  if (network.multipliers.empty()) config.refuse_mismatches();
  for (int& multiplier : network.multipliers) multiplier /= network.channels;
}

void read_attention(Config& config, NetworkSettings& network) {
  const Json& kinds = config["down_block_types"];
  network.attention_levels.clear();
  std::vector<int> widths;
  for (size_t level = 0; level < network.multipliers.size(); ++level) {
    if (!kinds.is_array() || level >= kinds.size() || kinds[level] != "AttnDownBlock2D") continue;
    network.attention_levels.push_back(level);
    widths.push_back(network.channels * network.multipliers[level]);
  }
  if (widths.empty()) return;
  widths.push_back(network.channels * network.multipliers.back());

  // Null means one head at every width.
  const bool has_one_head = config["attention_head_dim"].is_null();
  const int head = has_one_head ? widths[0] : config.integer("attention_head_dim", 1, kWidest);
  const auto fits = [&](int width) { return has_one_head ? width == head : width % head == 0; };
  config.require("attention_head_dim", std::ranges::all_of(widths, fits),
                 "one number that divides every width with attention");
  config.require_one_of("attn_norm_num_groups", {nullptr, network.groups});
  network.head_channels = head;
}

ImageSize read_size(Config& config, const NetworkSettings& network) {
  const Json& given = config["sample_size"];
  const auto sides = integers(given.is_array() ? given : Json{given, given}, 2, 2, 1024);
  const int multiple = 1 << (network.multipliers.size() - 1);
  config.require("sample_size", !sides.empty() && std::gcd(sides[0], sides[1]) % multiple == 0,
                 fmt::format("one or two multiples of {}, each up to 1024", multiple));
  return sides.empty() ? ImageSize{} : ImageSize{sides[0], sides[1]};
}

}  // namespace

std::string encode_unet(const UNet& unet) {
  const NetworkSettings& network = unet.network;
  Json json = wiring(unet);
  json["sample_size"] = unet.size[0] == unet.size[1] ? Json(unet.size[0]) : Json(unet.size);
  json["in_channels"] = unet.image_channels;
  for (const int multiplier : network.multipliers) {
    json["block_out_channels"].push_back(network.channels * multiplier);
  }
  json["layers_per_block"] = network.blocks;
  if (!network.attention_levels.empty()) json["attention_head_dim"] = network.head_channels;
  json["norm_num_groups"] = network.groups;
  json["dropout"] = network.dropout;
  return json.dump(2) + '\n';
}

UNet read_unet(const std::filesystem::path& file) {
  Config config(file, Json::parse(kDefaults));
  UNet unet;
  NetworkSettings& network = unet.network;
  config.require_one_of("in_channels", {1, 3});
  unet.image_channels = config["in_channels"] == 1 ? 1 : 3;
  network.blocks = config.integer("layers_per_block", 1, 16);
  network.dropout = config.number("dropout", 0, 0.9);
  read_levels(config, network);
  read_attention(config, network);
  unet.size = read_size(config, network);
  config.require_one_of("time_embedding_dim",
                        {nullptr, 4 * network.channels * network.multipliers[0]});
  for (const Json implied = wiring(unet); const auto& [key, value] : implied.items()) {
    config.require_one_of(key, std::vector(1, value));
  }
  config.refuse_mismatches();
  return unet;
}

}  // namespace shape::exchange
