#include "support/weights.hpp"

#include <cmath>
#include <functional>
#include <numeric>
#include <string>
#include <vector>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/files.hpp"
#include "base/random.hpp"

namespace shape::testing {
namespace {

struct Entry {
  std::string name;
  std::vector<int> shape;
  std::vector<float> values;

  std::string_view bytes() const {
    return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)};
  }
};

/// Adds a tensor of uniform values.
void add(std::vector<Entry>& entries, std::string name, std::vector<int> shape, float mean,
         float deviation) {
  const RandomKey key{.layer = static_cast<uint32_t>(entries.size())};
  std::vector<float> values(std::reduce(shape.begin(), shape.end(), 1, std::multiplies()));
  Four<float> uniforms{};
  for (size_t i = 0; i < values.size(); ++i) {
    if (i % 4 == 0) uniforms = key.uniforms(i / 4);
    values[i] = mean + deviation * std::sqrt(12.F) * (uniforms[i % 4] - 0.5F);
  }
  entries.push_back({std::move(name), std::move(shape), std::move(values)});
}

std::string legacy_torch(const std::vector<Entry>& entries) {
  const auto text = [](const std::string& s) { return 'X' + raw<uint32_t>(s.size()) + s; };
  const auto integer = [](int32_t number) { return 'J' + raw(number); };
  const auto pickle = [](const std::string& body) { return "\x80\x02" + body + '.'; };
  std::string tensors;
  std::string keys;
  for (const Entry& entry : entries) {
    std::string sizes;
    std::string strides;
    size_t stride = entry.values.size();
    for (const int size : entry.shape) {
      sizes += integer(size);
      strides += integer(stride /= size);
    }
    const std::string storage = "(" + text("storage") + "ctorch\nFloatStorage\n" +
                                text(entry.name) + text("cpu") + integer(entry.values.size()) +
                                "NtQ";
    tensors +=
        fmt::format("{}ctorch._utils\n_rebuild_tensor_v2\n({}{}({}t({}t\x89{}tR", text(entry.name),
                    storage, integer(0), sizes, strides, "ccollections\nOrderedDict\n)R");
    keys += text(entry.name);
  }
  std::string file = pickle("\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19") +
                     pickle(integer(1001)) + pickle("}") + pickle("}(" + tensors + "u") +
                     pickle("](" + keys + "e");
  for (const Entry& entry : entries) (file += raw<uint64_t>(entry.values.size())) += entry.bytes();
  return file;
}

std::string safetensors(const std::vector<Entry>& entries) {
  nlohmann::json header = {{"__metadata__", {{"format", "pt"}}}};
  std::string data;
  for (const Entry& entry : entries) {
    header[entry.name] = {{"dtype", "F32"},
                          {"shape", entry.shape},
                          {"data_offsets", {data.size(), data.size() + entry.bytes().size()}}};
    data += entry.bytes();
  }
  const std::string json = header.dump();
  return raw<uint64_t>(json.size()) + json + data;
}

std::vector<Entry> inception_entries() {
  std::vector<Entry> entries;
  std::string block;
  const auto layer = [&](const std::string& name, int in, int out, int height = 1, int width = 1) {
    const int inputs = in * height * width;
    add(entries, block + name + ".conv.weight", {out, in, height, width}, 0,
        std::sqrt(2. / inputs));
    add(entries, block + name + ".bn.weight", {out}, 1, 0.1);
    add(entries, block + name + ".bn.bias", {out}, 0, 0.02);
    add(entries, block + name + ".bn.running_mean", {out}, 0, 0.02);
    add(entries, block + name + ".bn.running_var", {out}, 1, 0.1);
  };
  struct Sizes {
    const char* block;
    int in;
    int varying;
  };

  layer("Conv2d_1a_3x3", 3, 32, 3, 3);
  layer("Conv2d_2a_3x3", 32, 32, 3, 3);
  layer("Conv2d_2b_3x3", 32, 64, 3, 3);
  layer("Conv2d_3b_1x1", 64, 80);
  layer("Conv2d_4a_3x3", 80, 192, 3, 3);
  for (const auto [name, in, pooled] : {Sizes{"5b", 192, 32}, {"5c", 256, 64}, {"5d", 288, 64}}) {
    block = fmt::format("Mixed_{}.branch", name);
    layer("1x1", in, 64);
    layer("5x5_1", in, 48);
    layer("5x5_2", 48, 64, 5, 5);
    layer("3x3dbl_1", in, 64);
    layer("3x3dbl_2", 64, 96, 3, 3);
    layer("3x3dbl_3", 96, 96, 3, 3);
    layer("_pool", in, pooled);
  }
  block = "Mixed_6a.branch";
  layer("3x3", 288, 384, 3, 3);
  layer("3x3dbl_1", 288, 64);
  layer("3x3dbl_2", 64, 96, 3, 3);
  layer("3x3dbl_3", 96, 96, 3, 3);
  for (const auto [name, in, inner] :
       {Sizes{"6b", 768, 128}, {"6c", 768, 160}, {"6d", 768, 160}, {"6e", 768, 192}}) {
    block = fmt::format("Mixed_{}.branch", name);
    layer("1x1", in, 192);
    layer("7x7_1", in, inner);
    layer("7x7_2", inner, inner, 1, 7);
    layer("7x7_3", inner, 192, 7, 1);
    layer("7x7dbl_1", in, inner);
    layer("7x7dbl_2", inner, inner, 7, 1);
    layer("7x7dbl_3", inner, inner, 1, 7);
    layer("7x7dbl_4", inner, inner, 7, 1);
    layer("7x7dbl_5", inner, 192, 1, 7);
    layer("_pool", in, 192);
  }
  block = "Mixed_7a.branch";
  layer("3x3_1", 768, 192);
  layer("3x3_2", 192, 320, 3, 3);
  layer("7x7x3_1", 768, 192);
  layer("7x7x3_2", 192, 192, 1, 7);
  layer("7x7x3_3", 192, 192, 7, 1);
  layer("7x7x3_4", 192, 192, 3, 3);
  for (const auto [name, in, pooled] : {Sizes{"7b", 1280, 192}, {"7c", 2048, 192}}) {
    block = fmt::format("Mixed_{}.branch", name);
    layer("1x1", in, 320);
    layer("3x3_1", in, 384);
    layer("3x3_2a", 384, 384, 1, 3);
    layer("3x3_2b", 384, 384, 3, 1);
    layer("3x3dbl_1", in, 448);
    layer("3x3dbl_2", 448, 384, 3, 3);
    layer("3x3dbl_3a", 384, 384, 1, 3);
    layer("3x3dbl_3b", 384, 384, 3, 1);
    layer("_pool", in, pooled);
  }
  add(entries, "fc.weight", {1008, 2048}, 0, 0.02);
  add(entries, "fc.bias", {1008}, 0, 0.02);
  return entries;
}

std::vector<Entry> dinov2_entries() {
  constexpr int kWidth = 128;
  std::vector<Entry> entries;
  const auto norm = [&](const std::string& name) {
    add(entries, name + ".weight", {kWidth}, 1, 0.1);
    add(entries, name + ".bias", {kWidth}, 0, 0.1);
  };
  const auto linear = [&](const std::string& name, int in, int out) {
    add(entries, name + ".weight", {out, in}, 0, std::sqrt(1. / in));
    add(entries, name + ".bias", {out}, 0, 0.1);
  };
  add(entries, "embeddings.cls_token", {1, 1, kWidth}, 0, 0.1);
  add(entries, "embeddings.mask_token", {1, kWidth}, 0, 0.1);
  add(entries, "embeddings.position_embeddings", {1, 1 + 5 * 5, kWidth}, 0, 0.1);
  add(entries, "embeddings.patch_embeddings.projection.weight", {kWidth, 3, 14, 14}, 0, 0.04);
  add(entries, "embeddings.patch_embeddings.projection.bias", {kWidth}, 0, 0.1);
  for (const std::string layer : {"encoder.layer.0.", "encoder.layer.1."}) {
    norm(layer + "norm1");
    norm(layer + "norm2");
    for (const char* part :
         {"attention.query", "attention.key", "attention.value", "output.dense"}) {
      linear(layer + "attention." + part, kWidth, kWidth);
    }
    linear(layer + "mlp.fc1", kWidth, 2 * kWidth);
    linear(layer + "mlp.fc2", 2 * kWidth, kWidth);
    add(entries, layer + "layer_scale1.lambda1", {kWidth}, 1, 0.2);
    add(entries, layer + "layer_scale2.lambda1", {kWidth}, 1, 0.2);
  }
  norm("layernorm");
  return entries;
}

}  // namespace

std::string old_state_dict() {
  using namespace std::string_literals;
  return "\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19."
         "\x80\x02M\xe9\x03."
         "\x80\x02}U\x0dlittle_endian\x88s."
         "\x80\x02"
         "ccollections\nOrderedDict\nq\x01]("
         "](U\x01wctorch._utils\n_rebuild_parameter\nctorch._utils\n_rebuild_tensor_v2\nq\x02"
         "((U\x07storagectorch\nFloatStorage\nU\x01xU\x06"
         "cuda:0\x8a\x01\x05NtQ"
         "K\x01\x8a\x01\x02\x8a\x01\x02\x86K\x01K\x02\x86\x89NtR\x88N\x87Re"
         "](U\x01nh\x02((U\x07storagectorch\nLongStorage\nU\x01yU\x03"
         "cpuK\x01NtQ\x8a\x00))\x89NtRe"
         "e\x85R}U\x09_metadatah\x01)Rsb."
         "\x80\x02](U\x01yU\x01xe."s +
         raw(1L, 7L) + raw(5L, 0.F, 1.F, 2.F, 3.F, 4.F);
}

std::string small_safetensors() {
  const std::string header =
      R"({"__metadata__":{"format":"pt"},"n":{"dtype":"I32","shape":[],"data_offsets":[0,4]},)"
      R"("w":{"dtype":"F32","shape":[2,2],"data_offsets":[4,20]}})";
  return raw(header.size()) + header + raw(7, 1.F, 3.F, 2.F, 4.F);
}

std::string new_state_dict() {
  std::vector<Entry> entries;
  add(entries, "weight", {2, 1, 3}, 0, 1);
  add(entries, "bias", {2}, 0, 1);
  return legacy_torch(entries);
}

void write_random_inception(const std::filesystem::path& path) {
  publish_bytes(path, legacy_torch(inception_entries()));
}

void write_tiny_dinov2(const std::filesystem::path& path) {
  publish_bytes(path, safetensors(dinov2_entries()));
}

}  // namespace shape::testing
