#include "nets/layout.hpp"

#include <ATen/ops/from_blob.h>
#include <ATen/ops/zeros.h>
#include <c10/util/accumulate.h>
#include <fmt/ranges.h>

#include "base/error.hpp"
#include "base/random.hpp"

namespace shape::nets {
namespace {

// 16 MiB of gradients: enough to fill a link, and few enough to start early in the backward pass.
constexpr int64_t kBucketSize = 4 << 20;
constexpr int64_t kAlignment = 128;

int64_t count(const Part& part) { return c10::multiply_integers(part.shape); }

/// Of uniform values with variance 2 / (fan-in + fan-out), as in DDPM.
float glorot_bound(const Part& part) {
  const int64_t fans = count(part) / part.shape[0] + count(part) / part.shape[1];
  return std::sqrt(6.F / fans);
}

void fill_randomly(float* values, const Part& part, RandomKey key) {
  const int64_t size = count(part);
  const bool normal = part.init == Init::normal;
  const float spread = part.init == Init::glorot ? glorot_bound(part) : part.spread;
  for (int64_t i = 0; i < size; i += 4) {
    const Four<float> draws = normal ? key.normals(i / 4) : key.uniforms(i / 4);
    for (int k = 0; k < 4 && i + k < size; ++k)
      values[i + k] = spread * (normal ? draws[k] : 2 * draws[k] - 1);
  }
}

}  // namespace

Parameter Layout::add(std::vector<Part> parts) {
  if (buckets_.back().size >= kBucketSize) close_bucket();
  Bucket& bucket = buckets_.back();
  Parameter parameter{static_cast<int>(buckets_.size() - 1),
                      static_cast<int>(bucket.parameter_sizes.size()), parts.front().shape};
  parameter.shape[0] = 0;
  for (Part& part : parts) {
    parameter.shape[0] += part.shape[0];
    part.offset = size();
    bucket.size += count(part);
    parts_.push_back(std::move(part));
  }
  bucket.parameter_sizes.push_back(c10::multiply_integers(parameter.shape));
  return parameter;
}

void Layout::close_bucket() {
  buckets_.push_back({.offset = (size() + kAlignment - 1) / kAlignment * kAlignment});
}

int64_t Layout::parameter_count() const {
  int64_t total = 0;
  for (const Bucket& bucket : buckets_) total += bucket.size;
  return total;
}

at::Tensor Layout::shaped(const at::Tensor& values, at::IntArrayRef shape) {
  if (shape.size() == 1) return values;
  if (shape.size() != 4) return values.view(shape);
  return values.view({shape[0], shape[2], shape[3], shape[1]}).permute({0, 3, 1, 2});
}

at::Tensor Layout::view(const at::Tensor& flat, const Part& part) {
  return shaped(flat.narrow(0, part.offset, count(part)), part.shape);
}

at::Tensor Layout::initial_weights(uint32_t seed) const {
  at::Tensor flat = at::zeros({size()}, at::kFloat);
  RandomKey key{seed, Purpose::weights};
  for (const Part& part : parts_) {
    if (part.init == Init::ones) {
      view(flat, part).fill_(1);
    } else if (part.init != Init::zeros) {
      fill_randomly(flat.data_ptr<float>() + part.offset, part, key);
    }
    ++key.layer;
  }
  return flat;
}

NamedArrays Layout::unpack(const at::Tensor& flat) const {
  NamedArrays arrays;
  for (const Part& part : parts_) {
    Array& array = arrays[part.name] = {part.shape, std::vector<float>(count(part))};
    at::from_blob(array.values.data(), part.shape, at::kFloat).copy_(view(flat, part));
  }
  return arrays;
}

at::Tensor Layout::pack(const NamedArrays& arrays) const {
  at::Tensor flat = at::zeros({size()}, at::kFloat);
  for (const Part& part : parts_) {
    const auto found = arrays.find(part.name);
    if (found == arrays.end() || found->second.shape != part.shape) {
      throw Error("the weights have no {} of shape {}", part.name, part.shape);
    }
    auto* values = const_cast<float*>(found->second.values.data());
    view(flat, part).copy_(at::from_blob(values, part.shape, at::kFloat));
  }
  return flat;
}

}  // namespace shape::nets
