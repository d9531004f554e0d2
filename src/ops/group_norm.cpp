#include "ops/group_norm.hpp"

#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/group_norm.h>
#include <ATen/ops/silu.h>
#include <ATen/ops/zeros_like.h>
#include <torch/csrc/autograd/custom_function.h>

#include "device/gradient_buffer.hpp"
#include "ops/elementwise.hpp"

namespace shape::ops {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

constexpr auto kNhwc = at::MemoryFormat::ChannelsLast;

at::Tensor reference(const device::Device& device, at::Tensor x, const at::Tensor& affine,
                     const std::optional<at::Tensor>& shift, const GroupNormOptions& options) {
  if (shift) x = x.add(at_every_pixel(*shift));
  const auto gain_and_bias = affine.chunk(2, -1);
  if (affine.dim() == 1) {
    x = at::group_norm(x, options.groups, gain_and_bias[0], gain_and_bias[1], options.epsilon);
  } else {
    const at::Tensor ones = x.new_ones({x.size(1)});
    x = at::group_norm(x, options.groups, ones, at::zeros_like(ones), options.epsilon)
            .mul(at_every_pixel(gain_and_bias[0]))
            .add(at_every_pixel(gain_and_bias[1]));
  }
  if (options.silu) x = at::silu(x);
  if (options.dropout.probability == 0) return x;

  const at::Tensor mask = at::empty(x.sizes(), device.options(), kNhwc);
  const int64_t packs = mask.numel() / kernels::kPack;
  for_each(device,
           kernels::FillDropout{options.dropout, static_cast<int>(packs / x.size(0)),
                                memory<kernels::Pack<float>>(mask)},
           packs);
  return x.mul(mask.to(x.dtype()));
}

/// What the forward pass ran with. Its pointers stay valid through the tensors that are saved.
struct Launch : torch::CustomClassHolder {
  device::Device device;
  kernels::GroupNorm norm{};
  at::Tensor statistics;
  bool shifted = false;
  int tail_channels = 0;
};

const Launch& launch_of(AutogradContext* context) {
  return static_cast<Launch&>(*context->saved_data["launch"].toCapsule());
}

at::Tensor allocate_channels(const at::Tensor& like, int64_t channel_count) {
  return at::empty({like.size(0), channel_count, like.size(2), like.size(3)}, like.options(),
                   kNhwc);
}

/// Room for the gradients of x, the affine map and the shift, or for their changes.
struct Results {
  Results(const Launch& launch, const at::Tensor& by_y)
      : by_x(allocate_channels(by_y, by_y.size(1) - launch.tail_channels)),
        by_affine(by_y.new_empty({by_y.size(0), 2 * by_y.size(1)})),
        by_shift(by_y.new_empty({launch.shifted ? by_y.size(0) : 0, by_y.size(1)})),
        workspace(at::empty({by_y.size(0), kernels::GroupNorm::kWorkspace, by_y.size(1)},
                            launch.device.options())),
        work{launch.norm,
             by_y.data_ptr(),
             by_x.data_ptr(),
             by_affine.data_ptr(),
             launch.shifted ? by_shift.data_ptr() : nullptr,
             memory<float>(workspace)} {}

  at::Tensor by_x;
  at::Tensor by_affine;
  at::Tensor by_shift;
  at::Tensor workspace;
  kernels::GroupNormBackward work;
};

struct FusedGradients : torch::autograd::Function<FusedGradients> {
  static variable_list forward(AutogradContext* context, const at::Tensor& by_y,
                               const at::Tensor& x, const at::Tensor& affine,
                               const std::optional<at::Tensor>& /*shift*/,
                               const c10::IValue& capsule) {
    context->saved_data["launch"] = capsule;
    context->save_for_backward({by_y, x, affine});
    const Launch& launch = launch_of(context);
    const Results results(launch, by_y);
    launch.device.kernels->group_norm(results.work, launch.device.raw_stream());
    return {results.by_x, results.by_affine.sum_to_size(affine.sizes()), results.by_shift};
  }

  /// By the symmetry of second derivatives, what comes in are changes of x, affine map and shift.
  static variable_list backward(AutogradContext* context, const variable_list& changes) {
    const Launch& launch = launch_of(context);
    const at::Tensor by_y = context->get_saved_variables()[0];
    const Results results(launch, by_y);
    const at::Tensor d_x = changes[0].contiguous(kNhwc);
    const at::Tensor d_affine = changes[1].contiguous();
    const at::Tensor d_shift = launch.shifted ? changes[2].contiguous() : at::Tensor();
    const at::Tensor d_y = at::empty_like(by_y);
    launch.device.kernels->group_norm(
        kernels::GroupNormTangent{
            results.work, d_x.const_data_ptr<float>(), d_affine.const_data_ptr<float>(),
            launch.shifted ? d_shift.const_data_ptr<float>() : nullptr, memory<float>(d_y)},
        launch.device.raw_stream());
    return {d_y,
            results.by_x,
            results.by_affine.sum_to_size(d_affine.sizes()),
            launch.shifted ? results.by_shift : at::Tensor(),
            {}};
  }
};

/// Returns the normalised values and, if it `branches`, the input.
struct Fused : torch::autograd::Function<Fused> {
  static variable_list forward(AutogradContext* context, const at::Tensor& x,
                               const at::Tensor& affine, const std::optional<at::Tensor>& shift,
                               const std::optional<at::Tensor>& tail, const device::Device* device,
                               const GroupNormOptions& options, bool branches) {
    const at::Tensor input = tail ? allocate_channels(x, x.size(1) + tail->size(1)) : x;
    auto launch = c10::make_intrusive<Launch>();
    launch->device = *device;
    launch->statistics = at::empty({x.size(0), 3, input.size(1)}, device->options());
    launch->shifted = shift.has_value();
    launch->tail_channels = static_cast<int>(input.size(1) - x.size(1));
    launch->norm = {.scalar = scalar_of(x),
                    .rows = static_cast<int>(x.size(0)),
                    .pixels = static_cast<int>(x.size(2) * x.size(3)),
                    .channels = static_cast<int>(input.size(1)),
                    .groups = options.groups,
                    .epsilon = options.epsilon,
                    .silu = options.silu,
                    .dropout = options.dropout,
                    .x = input.data_ptr(),
                    .affine = affine.data_ptr(),
                    .affine_stride = affine.dim() == 1 ? 0 : affine.stride(0),
                    .statistics = memory<float>(launch->statistics)};
    const at::Tensor y = at::empty_like(input);
    kernels::GroupNormForward work{launch->norm, shift ? shift->data_ptr() : nullptr,
                                   shift ? shift->stride(0) : 0, y.data_ptr()};
    if (tail) {
      work.x = x.data_ptr();
      work.tail_channels = launch->tail_channels;
      work.x_tail = tail->data_ptr();
      work.concatenated = input.data_ptr();
    }
    device->kernels->group_norm(work, device->raw_stream());
    context->save_for_backward({input, affine, shift.value_or(at::Tensor())});
    context->saved_data["launch"] = c10::IValue::make_capsule(std::move(launch));
    return branches ? variable_list{y, input} : variable_list{y};
  }

  static variable_list backward(AutogradContext* context, const variable_list& grad_outputs) {
    const variable_list saved = context->get_saved_variables();
    const at::Tensor& affine = saved[1];
    const at::Tensor grad_output = grad_outputs[0].contiguous(kNhwc);
    const Launch& launch = launch_of(context);
    const bool branches = grad_outputs.size() == 2;
    variable_list gradients;
    if (at::GradMode::is_enabled()) {
      TORCH_CHECK(!branches, "a fused branch has no second derivative");
      gradients = FusedGradients::apply(grad_output, saved[0], affine,
                                        launch.shifted ? std::optional(saved[2]) : std::nullopt,
                                        context->saved_data["launch"]);
    } else {
      Results results(launch, grad_output);
      const at::Tensor addend = branches ? grad_outputs[1].contiguous(kNhwc) : at::Tensor();
      if (branches) results.work.x_gradient_addend = addend.data_ptr();
      at::Tensor grad_tail;
      if (launch.tail_channels > 0) {
        grad_tail = allocate_channels(grad_output, launch.tail_channels);
        results.work.tail_channels = launch.tail_channels;
        results.work.x_tail_gradient = grad_tail.data_ptr();
      }
      launch.device.kernels->group_norm(results.work, launch.device.raw_stream());
      gradients = {results.by_x, at::Tensor(), results.by_shift, grad_tail};
      if (device::GradientBuffer* buffer = launch.device.gradients;
          buffer && buffer->owns(affine)) {
        buffer->add(affine, results.by_affine);
      } else {
        gradients[1] = results.by_affine.sum_to_size(affine.sizes());
      }
    }
    if (!launch.shifted) gradients[2].reset();
    gradients.resize(7);
    return gradients;
  }
};

void require_fusable(const at::Tensor& x, const at::Tensor& affine, int group_count) {
  const int64_t channels = affine.size(-1) / 2;
  TORCH_CHECK(x.size(1) % kernels::kPack == 0 && channels % kernels::kPack == 0 &&
                  channels % group_count == 0 && channels <= kernels::GroupNorm::kMaxChannels,
              "the fused GroupNorm cannot take ", channels, " channels");
  TORCH_CHECK(affine.is_contiguous() && affine.dtype() == x.dtype());
}

}  // namespace

at::Tensor group_norm(const device::Device& device, const at::Tensor& x, const at::Tensor& affine,
                      const std::optional<at::Tensor>& shift, const GroupNormOptions& options) {
  if (!device.fused_norm) return reference(device, x, affine, shift, options);

  require_fusable(x, affine, options.groups);
  TORCH_CHECK(!shift || (shift->stride(1) == 1 && shift->dtype() == x.dtype()));
  const auto rows = shift ? std::optional(shift->expand({x.size(0), x.size(1)})) : std::nullopt;
  return Fused::apply(x.contiguous(kNhwc), affine, rows, std::optional<at::Tensor>(), &device,
                      options, /*branches=*/false)[0];
}

NormalisedBranch group_norm_branch(const device::Device& device, const at::Tensor& x,
                                   const std::optional<at::Tensor>& tail, const at::Tensor& affine,
                                   const GroupNormOptions& options) {
  if (!device.fused_norm || device.second_order) {
    const at::Tensor input = tail ? at::cat({x, *tail}, 1) : x;
    return {group_norm(device, input, affine, {}, options), input};
  }
  require_fusable(x, affine, options.groups);
  const auto make_dense = [](const at::Tensor& tensor) { return tensor.contiguous(kNhwc); };
  const variable_list outputs =
      Fused::apply(make_dense(x), affine, std::optional<at::Tensor>(), tail.transform(make_dense),
                   &device, options, /*branches=*/true);
  return {outputs[0], outputs[1]};
}

}  // namespace shape::ops
