#include "ops/transformer.hpp"

#include <ATen/ops/empty.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/layer_norm.h>
#include <torch/csrc/autograd/custom_function.h>

#include "ops/elementwise.hpp"

namespace shape::ops {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

constexpr auto kNhwc = at::MemoryFormat::ChannelsLast;

bool fuses(const device::Device& device) {
  return device.fused_norm && !device.second_order && device.kernels->for_tokens();
}

/// Keeps the device for the backward pass.
struct Launcher : torch::CustomClassHolder {
  explicit Launcher(device::Device device) : device(std::move(device)) {}

  static void keep(AutogradContext* context, const device::Device& device) {
    context->saved_data["launcher"] =
        c10::IValue::make_capsule(c10::make_intrusive<Launcher>(device));
  }
  static void run(AutogradContext* context, const auto& work) {
    const device::Device& device =
        static_cast<Launcher&>(*context->saved_data["launcher"].toCapsule()).device;
    device.kernels->for_tokens()->run(work, device.raw_stream());
  }

  device::Device device;
};

kernels::PerExample per_example(const at::Tensor& rows) {
  return {rows.data_ptr(), rows.stride(0)};
}

struct FusedJoin : torch::autograd::Function<FusedJoin> {
  /// Of the tensors that both passes use.
  static kernels::Join describe(const variable_list& saved) {
    const at::Tensor& stream = saved[0];
    return {.scalar = scalar_of(stream),
            .rows = static_cast<int>(stream.size(0)),
            .tokens = static_cast<int>(stream.size(2) * stream.size(3)),
            .channels = static_cast<int>(stream.size(1)),
            .stream = stream.data_ptr(),
            .branch = saved[1].data_ptr(),
            .gate = per_example(saved[2]),
            .scale = per_example(saved[3]),
            .moments = memory<kernels::Join::Moments>(saved[4])};
  }

  static variable_list forward(AutogradContext* context, const at::Tensor& x,
                               const at::Tensor& branch, const at::Tensor& gate,
                               const at::Tensor& shift, const at::Tensor& scale,
                               const device::Device* device) {
    const at::Tensor stream = at::empty_like(x);
    const at::Tensor y = at::empty_like(x);
    const at::Tensor moments = at::empty({x.numel() / x.size(1), sizeof(kernels::Join::Moments)},
                                         device->options(at::kByte));
    const variable_list saved = {stream, branch, gate, scale, moments};
    context->save_for_backward(saved);
    Launcher::keep(context, *device);
    Launcher::run(context, kernels::JoinForward{describe(saved), x.data_ptr(), per_example(shift),
                                                y.data_ptr()});
    return {stream, y};
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    const kernels::Join join = describe(context->get_saved_variables());
    const at::Tensor by_stream = gradients[0].contiguous(kNhwc);
    const at::Tensor by_y = gradients[1].contiguous(kNhwc);
    const at::Tensor by_x = at::empty_like(by_y);
    const at::Tensor by_branch = at::empty_like(by_y);
    const at::Tensor sums = at::empty({join.rows, join.stretches(), 3, join.channels},
                                      by_y.options().dtype(at::kFloat));
    Launcher::run(
        context, kernels::JoinBackward{join, by_stream.data_ptr(), by_y.data_ptr(), by_x.data_ptr(),
                                       by_branch.data_ptr(), memory<float>(sums)});
    const variable_list by_rows = sums.sum(1).to(by_y.dtype()).unbind(1);
    return {by_x, by_branch, by_rows[0], by_rows[1], by_rows[2], {}};
  }
};

struct FusedGelu : torch::autograd::Function<FusedGelu> {
  static at::Tensor run(AutogradContext* context, const at::Tensor& x, const void* by_y) {
    at::Tensor result = at::empty_like(x);
    Launcher::run(context,
                  kernels::Gelu{scalar_of(x), x.numel(), x.data_ptr(), by_y, result.data_ptr()});
    return result;
  }

  static at::Tensor forward(AutogradContext* context, const at::Tensor& x,
                            const device::Device* device) {
    context->save_for_backward({x});
    Launcher::keep(context, *device);
    return run(context, x, nullptr);
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    const at::Tensor by_y = gradients[0].contiguous(kNhwc);
    return {run(context, context->get_saved_variables()[0], by_y.data_ptr()), {}};
  }
};

}  // namespace

Joined join(const device::Device& device, const at::Tensor& x, const Branch& branch,
            const at::Tensor& shift, const at::Tensor& scale) {
  if (!fuses(device)) {
    const at::Tensor stream = x.addcmul(branch.values, at_every_pixel(branch.gate));
    const at::Tensor normalised =
        at::layer_norm(stream.permute({0, 2, 3, 1}), x.size(1), {}, {}, kernels::Join::kEpsilon)
            .permute({0, 3, 1, 2});
    return {stream, normalised.mul(at_every_pixel(scale.add(1))).add(at_every_pixel(shift))};
  }
  TORCH_CHECK(x.size(1) % kernels::kPack == 0 && branch.values.sizes() == x.sizes());
  const auto rows = [&](const at::Tensor& some) {
    TORCH_CHECK(some.stride(1) == 1 && some.dtype() == x.dtype());
    return some.expand({x.size(0), x.size(1)});
  };
  const variable_list results =
      FusedJoin::apply(x.contiguous(kNhwc), branch.values.contiguous(kNhwc), rows(branch.gate),
                       rows(shift), rows(scale), &device);
  return {results[0], results[1]};
}

at::Tensor gelu(const device::Device& device, const at::Tensor& x) {
  if (!fuses(device)) return at::gelu(x, "tanh");
  TORCH_CHECK(x.size(1) % kernels::kPack == 0);
  return FusedGelu::apply(x.contiguous(kNhwc), &device);
}

}  // namespace shape::ops
