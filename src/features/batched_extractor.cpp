#include "features/batched_extractor.hpp"

#include <algorithm>

#include <ATen/Context.h>
#include <ATen/ops/empty.h>
#include <c10/core/DeviceGuard.h>
#include <c10/core/InferenceMode.h>

#include "base/error.hpp"
#include "base/stop.hpp"

namespace shape::features {
namespace {

constexpr int64_t kCpuBatch = 4;  // activations stay in the cache
constexpr int64_t kGpuBatch = 128;

}  // namespace

BatchedExtractor::BatchedExtractor(c10::Device where, std::vector<int64_t> widths)
    : where_(where), widths_(std::move(widths)) {
  if (where.is_cpu()) return;
  // TF32 moves FID by enough to matter in a comparison.
  at::globalContext().setAllowTF32CuDNN(false);
  at::globalContext().setAllowTF32CuBLAS(false);
}

std::vector<at::Tensor> BatchedExtractor::operator()(const at::Tensor& pictures) const {
  if (pictures.scalar_type() != at::kByte || pictures.dim() != 4 ||
      (pictures.size(3) != 1 && pictures.size(3) != 3)) {
    throw Error("features need 8-bit pictures in grey or RGB, not {} of shape {}",
                c10::toString(pictures.scalar_type()), c10::str(pictures.sizes()));
  }
  const int64_t total = pictures.size(0);
  std::vector<at::Tensor> tables;
  tables.reserve(widths_.size());
  for (const int64_t width : widths_) tables.push_back(at::empty({total, width}, at::kFloat));

  const c10::DeviceGuard on_device(where_);
  const c10::InferenceMode without_autograd;
  const int64_t batch = where_.is_cpu() ? kCpuBatch : kGpuBatch;
  for (int64_t first = 0; first < total; first += batch) {
    if (first > 0) throw_if_stopped();
    const int64_t count = std::min(batch, total - first);
    const std::vector<at::Tensor> rows = extract(pictures.narrow(0, first, count).to(where_));
    for (size_t i = 0; i < tables.size(); ++i) tables[i].narrow(0, first, count).copy_(rows[i]);
  }
  return tables;
}

}  // namespace shape::features
