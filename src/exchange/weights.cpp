#include <algorithm>
#include <bit>
#include <cstring>

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/files.hpp"
#include "exchange/pipeline.hpp"
#include "features/safetensors.hpp"

namespace shape::exchange {
namespace {

constexpr uintmax_t kMostBytes = 10'000'000'000;

using Shape = std::vector<int64_t>;

/// The weights of nets/unet.cpp, which `shape` cannot ask for want of LibTorch.
class Inventory {
 public:
  explicit Inventory(const UNet& unet)
      : network_(unet.network), width_(width_at(0)), embedding_(4 * width_) {
    const int levels = network_.multipliers.size();
    add("time_embedding.linear_1", {embedding_, width_});
    add("time_embedding.linear_2", {embedding_, embedding_});
    add("conv_in", {width_, unet.image_channels, 3, 3});
    std::vector skips = {width_};
    for (int level = 0; level < levels; ++level) {
      const std::string name = fmt::format("down_blocks.{}", level);
      for (int i = 0; i < network_.blocks; ++i) {
        add_block(name, i, 0, level, attends(level));
        skips.push_back(width_);
      }
      if (level == levels - 1) break;
      add(name + ".downsamplers.0.conv", {width_, width_, 3, 3});
      skips.push_back(width_);
    }
    add_block("mid_block", 0, 0, levels - 1, !network_.attention_levels.empty());
    add_block("mid_block", 1, 0, levels - 1, false);
    for (int level = levels - 1; level >= 0; --level) {
      const std::string name = fmt::format("up_blocks.{}", levels - 1 - level);
      for (int i = 0; i <= network_.blocks; ++i) {
        add_block(name, i, skips.back(), level, attends(level));
        skips.pop_back();
      }
      if (level > 0) add(name + ".upsamplers.0.conv", {width_, width_, 3, 3});
    }
    add("conv_norm_out", {width_});
    add("conv_out", {unet.image_channels, width_, 3, 3});
  }

  std::map<std::string, Shape> shapes;

 private:
  int width_at(int level) const { return network_.channels * network_.multipliers[level]; }
  bool attends(int level) const { return std::ranges::count(network_.attention_levels, level) > 0; }

  void add(const std::string& layer, const Shape& weight) {
    shapes[layer + ".weight"] = weight;
    shapes[layer + ".bias"] = {weight[0]};
  }

  void add_block(const std::string& place, int index, int skip, int level, bool with_attention) {
    const int in = width_ + skip;
    width_ = width_at(level);
    const std::string residual = fmt::format("{}.resnets.{}.", place, index);
    add(residual + "norm1", {in});
    add(residual + "conv1", {width_, in, 3, 3});
    add(residual + "time_emb_proj", {width_, embedding_});
    add(residual + "norm2", {width_});
    add(residual + "conv2", {width_, width_, 3, 3});
    if (in != width_) add(residual + "conv_shortcut", {width_, in, 1, 1});
    if (!with_attention) return;
    const std::string attention = fmt::format("{}.attentions.{}.", place, index);
    add(attention + "group_norm", {width_});
    for (const char* part : {"to_q", "to_k", "to_v", "to_out.0"}) {
      add(attention + part, {width_, width_});
    }
  }

  const NetworkSettings& network_;
  int width_;
  int embedding_;
};

std::string present_name(std::string name) {
  constexpr std::pair<std::string_view, std::string_view> kRenamed[] = {
      {".query.", ".to_q."},
      {".key.", ".to_k."},
      {".value.", ".to_v."},
      {".proj_attn.", ".to_out.0."}};
  for (const auto& [then, now] : kRenamed) {
    if (const size_t at = name.find(then); at != std::string::npos)
      name.replace(at, then.size(), now);
  }
  return name;
}

float from_bfloat16(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

float from_float16(uint16_t bits) {
  const int exponent = bits >> 10 & 31;
  const float digits = (bits & 1023) + (exponent > 0 ? 1024 : 0);
  const float size = exponent == 31 ? NAN : std::ldexp(digits, std::max(exponent, 1) - 25);
  return bits >> 15 ? -size : size;
}

template <typename Stored>
std::vector<float> widened(std::string_view bytes, auto widen) {
  std::vector<float> values(bytes.size() / sizeof(Stored));
  for (size_t i = 0; i < values.size(); ++i) {
    Stored stored{};
    std::memcpy(&stored, &bytes[i * sizeof stored], sizeof stored);
    values[i] = widen(stored);
  }
  return values;
}

std::vector<float> floats_of(const std::string& name, const features::TypedTensor& typed) {
  if (typed.type == "F32") return widened<float>(typed.tensor.bytes, std::identity{});
  if (typed.type == "F16") return widened<uint16_t>(typed.tensor.bytes, from_float16);
  if (typed.type == "BF16") return widened<uint16_t>(typed.tensor.bytes, from_bfloat16);
  throw InputError("{} has the type {:.20?}, but must have F32, F16 or BF16", name, typed.type);
}

NamedArrays parse_weights(std::string_view bytes, const UNet& unet) {
  std::map<std::string, Shape> missing = Inventory(unet).shapes;
  NamedArrays weights;
  for (const auto& [stored_name, typed] : features::list_safetensors(bytes)) {
    const std::string name = present_name(stored_name);
    const auto wanted = missing.extract(name);
    if (!wanted) throw InputError("its config has no place for {:.100?}", stored_name);
    const Array& array = weights[name] = {typed.tensor.sizes, floats_of(name, typed)};
    if (array.shape != wanted.mapped()) {
      throw InputError("{} has the shape {}, but its config gives {}", name, array.shape,
                       wanted.mapped());
    }
    if (!std::ranges::all_of(array.values, [](float value) { return std::isfinite(value); })) {
      throw InputError("{} is not finite", name);
    }
  }
  if (!missing.empty()) throw InputError("it lacks {}", missing.begin()->first);
  return weights;
}

}  // namespace

std::string encode_weights(const NamedArrays& weights) {
  nlohmann::json header = {{"__metadata__", {{"format", "pt"}}}};
  size_t size = 0;
  for (const auto& [name, array] : weights) {
    const size_t start = std::exchange(size, size + array.values.size() * sizeof(float));
    header[name] = {{"dtype", "F32"}, {"shape", array.shape}, {"data_offsets", {start, size}}};
  }
  std::string text = header.dump();
  text.resize((text.size() + 7) / 8 * 8, ' ');  // so that the numbers are aligned
  const uint64_t length = text.size();
  text.insert(0, reinterpret_cast<const char*>(&length), sizeof length);
  text.reserve(text.size() + size);
  for (const auto& [name, array] : weights) {
    text.append(reinterpret_cast<const char*>(array.values.data()),
                array.values.size() * sizeof(float));
  }
  return text;
}

NamedArrays read_weights(const std::filesystem::path& file, const UNet& unet) {
  try {
    if (file_size(file) > kMostBytes) {
      throw InputError("it is over the limit of {} GB", kMostBytes / 1e9);
    }
    return parse_weights(read_file(file), unet);
  } catch (const InputError& cause) {
    throw InputError("cannot use the weights in {}: {}", file.string(), cause.what());
  }
}

}  // namespace shape::exchange
