#include "data/dataset.hpp"

#include <ATen/ops/arange.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/tensor.h>

#include "base/error.hpp"
#include "base/random.hpp"

namespace shape::data {
namespace {

Images in_order(const at::Tensor& pixels, const at::Tensor& units = {}) {
  return {pixels, at::arange(pixels.size(0), pixels.options().dtype(at::kInt)), units};
}

at::Tensor on(c10::Device where, const at::Tensor& tensor) {
  return tensor.defined() ? tensor.to(where) : tensor;
}

/// Nothing writes to it: the pixels may be a file's.
at::Tensor view(const images::ImageSet& form, const std::shared_ptr<const uint8_t>& pixels) {
  return at::from_blob(
      const_cast<uint8_t*>(pixels.get()), {form.count, form.height, form.width, form.channels},
      [pixels](void*) {}, form.floats ? at::kFloat : at::kByte);
}

images::ImageSet to_host(const at::Tensor& pixels) {
  const at::Tensor dense = pixels.contiguous().cpu();
  const auto* first = static_cast<const uint8_t*>(dense.const_data_ptr());
  return {.count = dense.size(0),
          .height = static_cast<int>(dense.size(1)),
          .width = static_cast<int>(dense.size(2)),
          .channels = static_cast<int>(dense.size(3)),
          .pixels = {first, first + dense.nbytes()},
          .floats = dense.is_floating_point()};
}

}  // namespace

at::Tensor Images::floats(int first, int images) const {
  return to_floats(pixels.index_select(0, indices.narrow(0, first, images)), units);
}

images::ImageSet Images::pictures(int first, int images) const {
  return to_host(pixels.index_select(0, indices.narrow(0, first, images)));
}

at::Tensor Images::labels_of(int first, int images) const {
  if (classes == 0) return {};
  return labels.index_select(
      0, at::arange(first, first + images, labels.options()).remainder(count()));
}

Images Images::copy_first(int images, c10::Device where) const {
  Images copy =
      in_order(pixels.index_select(0, indices.slice(0, 0, images)).to(where), on(where, units));
  copy.labels = on(where, labels_of(0, copy.count()));
  copy.classes = classes;
  return copy;
}

Images Dataset::all() const { return in_order(training.pixels, training.units); }

Images whole(images::ImageSet images) {
  const auto bytes = std::make_shared<std::vector<uint8_t>>(std::move(images.pixels));
  return in_order(view(images, {bytes, bytes->data()}));
}

Dataset split(const images::Decoded& images, int validation, c10::Device where, bool streamed) {
  const int64_t count = images.form.count;
  if (count < 10) throw InputError("data.path gives {} images, but at least 10 are needed", count);
  const int64_t held_out = std::min<int64_t>(validation, count / 5);

  const at::Tensor order = at::empty({count}, at::kInt);
  int* indices = order.data_ptr<int>();
  const RandomKey key{.purpose = Purpose::split};
  for (int64_t i = 0; i < count; ++i) indices[i] = static_cast<int>(key.permute(i, count));

  const c10::Device home = streamed ? at::kCPU : where;
  Images all{view(images.form, images.pixels).to(home), order.to(home)};
  if (images.form.floats) {
    all.units = at::stack({at::tensor(images.mean), at::tensor(images.deviation)}).to(home);
  }
  if (const std::vector<int>& labels = images.form.labels; !labels.empty()) {
    all.labels = at::tensor(labels).index_select(0, order).to(where);
    all.classes = std::ranges::max(labels) + 1;
  }

  const auto stretch = [&](int64_t begin, int64_t end) {
    Images some = all;
    some.indices = all.indices.slice(0, begin, end);
    some.labels = all.labels_of(begin, end - begin);
    some.streamed = streamed;
    return some;
  };
  return {stretch(held_out, count),
          streamed ? all.copy_first(held_out, where) : stretch(0, held_out)};
}

at::Tensor to_floats(const at::Tensor& stored, const at::Tensor& units) {
  const at::Tensor floats =
      units.defined() ? stored.sub(units[0].to(stored.device())).div_(units[1].to(stored.device()))
                      : stored.to(at::kFloat).div_(127.5).sub_(1);
  return floats.permute({0, 3, 1, 2});
}

images::ImageSet to_stored(const at::Tensor& floats, const at::Tensor& units) {
  const at::Tensor values = floats.permute({0, 2, 3, 1});
  if (units.defined()) return to_host(values.to(units.device()).mul(units[1]).add_(units[0]));
  return to_host(values.add(1).mul_(127.5).round_().nan_to_num_().clamp_(0, 255).to(at::kByte));
}

}  // namespace shape::data
