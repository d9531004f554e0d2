#include "data/batches.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <ATen/ops/empty.h>
#include <ATen/ops/index_select.h>

#include "ops/elementwise.hpp"

namespace shape::data {
namespace {

using ops::memory;

template <typename T>
T* memory_if_any(const at::Tensor& tensor) {
  return tensor.defined() ? memory<T>(tensor) : nullptr;
}

/// Has the system start to read these images from their file, all at once.
void read_ahead(const at::Tensor& pixels, const at::Tensor& indices) {
  const size_t bytes = pixels[0].nbytes();
  for (const int index : std::span(memory<int>(indices), indices.numel())) {
    char* image = memory<char>(pixels) + index * bytes;
    const size_t into_page = reinterpret_cast<uintptr_t>(image) % getpagesize();
    madvise(image - into_page, bytes + into_page, MADV_WILLNEED);
  }
}

}  // namespace

Batches::Batches(device::Device device, Images images, std::span<const process::Level> levels,
                 BatchOptions options)
    : device_(std::move(device)),
      images_(std::move(images)),
      units_(images_.are_pictures() ? at::Tensor() : images_.units.to(device_.where)),
      levels_(device_, levels, options.adapts),
      options_(options) {}

kernels::ImageOrder Batches::order() const {
  return {options_.seed, options_.size, images_.count(), options_.augment.mixup > 0 ? 2 : 1};
}

at::Tensor Batches::indices_of(uint32_t step, int first, int count) const {
  const kernels::ImageOrder places = order();
  at::Tensor indices = at::empty({count * places.images_an_example}, at::kInt);
  int* next = memory<int>(indices);
  for (int example = first; example < first + count; ++example) {
    for (int which = 0; which < places.images_an_example; ++which) {
      *next++ = memory<int>(images_.indices)[places(step, example, which)];
    }
  }
  return indices;
}

void Batches::send(uint32_t step, int first, int count) {
  if (!images_.streamed) return;
  read_ahead(images_.pixels, indices_of(step + 1, first, count));
  const at::Tensor indices = indices_of(step, first, count);
  std::vector<int64_t> shape = images_.pixels.sizes().vec();
  shape[0] = indices.numel();
  // From pinned memory the copy does not hold the host up, and LibTorch keeps it until it is done.
  at::Tensor gathered =
      at::empty(shape, images_.pixels.options().pinned_memory(!device_.where.is_cpu()));
  at::index_select_out(gathered, images_.pixels, 0, indices);
  if (!sent_.defined()) sent_ = at::empty(shape, device_.options(gathered.scalar_type()));
  sent_.copy_(gathered, /*non_blocking=*/true);
  first_sent_ = first;
}

Batch Batches::draw(const uint32_t* step, int first, int count) const {
  const auto empty_images = [&] {
    return at::empty(images_.shape(count), device_.options(), at::MemoryFormat::ChannelsLast);
  };
  const auto integers = [&] { return at::empty({count}, device_.options(at::kInt)); };
  const at::Tensor& table = levels_.rows();
  Batch batch{.input = empty_images(),
              .target = empty_images(),
              .levels = at::empty({count, table.size(1)}, device_.options()),
              .level_numbers = integers(),
              .labels = images_.classes > 0 ? integers() : at::Tensor()};
  const at::Tensor examples =
      at::empty({count, sizeof(kernels::Example)}, device_.options(at::kByte));
  const AugmentSettings& augment = options_.augment;

  ops::for_each(
      device_,
      kernels::DrawExamples{.order = order(),
                            .step = step,
                            .first = first,
                            .flip = augment.flip,
                            .cutout = static_cast<float>(augment.cutout),
                            .mixup = static_cast<float>(augment.mixup),
                            .label_dropout = static_cast<float>(augment.label_dropout),
                            .indices = images_.streamed ? nullptr : memory<int>(images_.indices),
                            .first_sent = first_sent_,
                            .known_labels = memory_if_any<int>(images_.labels),
                            .classes = images_.classes,
                            .table = memory<process::Level>(table),
                            .level_count = static_cast<int>(table.size(0)),
                            .examples = memory<kernels::Example>(examples),
                            .levels = memory<process::Level>(batch.levels),
                            .level_numbers = memory<int>(batch.level_numbers),
                            .labels = memory_if_any<int>(batch.labels)},
      count);
  const auto elements = static_cast<int>(batch.input.numel() / count);
  ops::for_each(device_,
                kernels::Corrupt{.seed = options_.seed,
                                 .step = step,
                                 .first = first,
                                 .pixels = (images_.streamed ? sent_ : images_.pixels).data_ptr(),
                                 .units = memory_if_any<float>(units_),
                                 .height = static_cast<int>(batch.input.size(2)),
                                 .width = static_cast<int>(batch.input.size(3)),
                                 .channels = images_.channels(),
                                 .levels = memory<process::Level>(batch.levels),
                                 .examples = memory<kernels::Example>(examples),
                                 .inputs = memory<float>(batch.input),
                                 .targets = memory<float>(batch.target)},
                int64_t{count} * kernels::quads_in(elements));
  return batch;
}

}  // namespace shape::data
