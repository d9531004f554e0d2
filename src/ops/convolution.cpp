#include "ops/convolution.hpp"

#include <ATen/ops/addmm.h>
#include <ATen/ops/avg_pool2d.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/convolution.h>
#include <ATen/ops/convolution_backward.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/mm.h>
#include <ATen/ops/upsample_nearest2d.h>
#include <torch/csrc/autograd/custom_function.h>

#include "device/gradient_buffer.hpp"
#include "kernels/host/convolutions.hpp"
#include "ops/elementwise.hpp"

namespace shape::ops {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

constexpr auto kNhwc = at::MemoryFormat::ChannelsLast;

struct Geometry {
  int stride = 1;
  int padding = 1;
  bool is_transposed = false;
};

/// A convolution is linear in each of its three tensors, so any derivative of it is made of
/// these three products. ATen's own second derivative takes a slow way round.
struct Products : torch::CustomClassHolder {
  Products(const device::Device& device, Geometry geometry) : device(device), geometry(geometry) {}

  at::Tensor output(const at::Tensor& x, const at::Tensor& filters, const at::Tensor& bias,
                    const at::Tensor& residual) const {
    const auto allocate_output = [&] {
      return at::empty({x.size(0), filters.size(0), x.size(2), x.size(3)}, x.options(), kNhwc);
    };
    at::Tensor y;
    if (const auto* own = on_host(filters)) {
      y = allocate_output();
      own->output(shape(x, filters), floats(x), floats(filters), floats(bias), floats(residual),
                  memory<float>(y));
      return y;
    }
    if (is_pointwise(filters)) {
      y = allocate_output();
      at::Tensor rows = as_rows(y);
      if (bias.defined() && !residual.defined()) {
        at::addmm_out(rows, bias, as_rows(x), as_rows(filters).t());
        return y;
      }
      at::mm_out(rows, as_rows(x), as_rows(filters).t());
    } else {
      const auto [stride, padding, is_transposed] = geometry;
      y = dense(at::convolution(x, filters, {}, {stride, stride}, {padding, padding}, {1, 1},
                                is_transposed, {0, 0}, 1));
    }
    if (!bias.defined()) return residual.defined() ? y.add_(residual) : y;
    device.kernels->add_bias({scalar_of(y), y.numel(), static_cast<int>(y.size(1)), bias.data_ptr(),
                              residual.defined() ? residual.data_ptr() : nullptr, y.data_ptr()},
                             device.raw_stream());
    return y;
  }

  at::Tensor input_gradient(const at::Tensor& grad_output, const at::Tensor& like,
                            const at::Tensor& filters) const {
    const auto* own = on_host(filters);
    if (!own && !is_pointwise(filters)) {
      return std::get<0>(run_aten_backward(grad_output, like, filters, {true, false, false}));
    }
    at::Tensor grad_input = at::empty(like.sizes(), like.options(), kNhwc);
    if (own) {
      own->input_gradient(shape(like, filters), floats(grad_output), floats(filters),
                          memory<float>(grad_input));
    } else {
      at::Tensor rows = as_rows(grad_input);
      at::mm_out(rows, as_rows(grad_output), as_rows(filters));
    }
    return grad_input;
  }

  at::Tensor filter_gradient(const at::Tensor& grad_output, const at::Tensor& x,
                             const at::Tensor& like) const {
    const auto* own = on_host(like);
    if (!own && !is_pointwise(like)) {
      return dense(std::get<1>(run_aten_backward(grad_output, x, like, {false, true, false})));
    }
    at::Tensor grad_filters = at::empty(like.sizes(), like.options(), kNhwc);
    if (own) {
      own->filter_gradient(shape(x, like), floats(grad_output), floats(x),
                           memory<float>(grad_filters));
    } else {
      at::Tensor rows = as_rows(grad_filters);
      at::mm_out(rows, as_rows(grad_output).t(), as_rows(x));
    }
    return grad_filters;
  }

  /// A row for each example, which the caller sums.
  at::Tensor bias_gradients(const at::Tensor& grad_output) const {
    at::Tensor sums = grad_output.new_empty({grad_output.size(0), grad_output.size(1)});
    device.kernels->sum_pixels(
        {scalar_of(sums), int(sums.size(0)), int(grad_output.size(2) * grad_output.size(3)),
         int(sums.size(1)), grad_output.data_ptr(), sums.data_ptr()},
        device.raw_stream());
    return sums;
  }

  static at::Tensor dense(const at::Tensor& tensor) {
    if (!tensor.defined()) return tensor;
    return tensor.dim() == 4 ? tensor.contiguous(kNhwc) : tensor.contiguous();
  }

  device::Device device;
  Geometry geometry;

 private:
  static bool is_pointwise(const at::Tensor& filters) { return filters.size(2) == 1; }
  /// A view of a dense NHWC tensor with a column for each channel.
  static at::Tensor as_rows(const at::Tensor& tensor) {
    return tensor.permute({0, 2, 3, 1}).view({-1, tensor.size(1)});
  }
  const kernels::HostConvolution* on_host(const at::Tensor& filters) const {
    if (!device.host_convolutions || geometry.stride != 1) return nullptr;
    return is_pointwise(filters) ? &kernels::kPointwise : &kernels::kWinograd;
  }
  static const float* floats(const at::Tensor& tensor) {
    return tensor.defined() ? tensor.const_data_ptr<float>() : nullptr;
  }
  static kernels::ConvolutionShape shape(const at::Tensor& x, const at::Tensor& filters) {
    TORCH_CHECK(filters.size(2) == 1 || std::max(filters.size(0), filters.size(1)) <=
                                            kernels::ConvolutionShape::kMaxChannels);
    return {int(x.size(0)), int(x.size(2)), int(x.size(3)), int(filters.size(1)),
            int(filters.size(0))};
  }
  std::tuple<at::Tensor, at::Tensor, at::Tensor> run_aten_backward(
      const at::Tensor& grad_output, const at::Tensor& x, const at::Tensor& filters,
      std::array<bool, 3> output_mask) const {
    const auto [stride, padding, is_transposed] = geometry;
    return at::convolution_backward(grad_output, x, filters, {}, {stride, stride},
                                    {padding, padding}, {1, 1}, is_transposed, {0, 0}, 1,
                                    output_mask);
  }
};

const Products& products_of(AutogradContext* context) {
  return static_cast<Products&>(*context->saved_data["products"].toCapsule());
}

/// The gradients of x, the filters and the bias. Autograd needs an empty tensor for one not wanted.
struct Gradients : torch::autograd::Function<Gradients> {
  static variable_list forward(AutogradContext* context, const at::Tensor& by_y,
                               const at::Tensor& x, const at::Tensor& filters,
                               const c10::IValue& capsule, bool biased) {
    context->saved_data["products"] = capsule;
    context->save_for_backward({by_y, x, filters});
    context->set_materialize_grads(false);
    const Products& products = products_of(context);
    return {x.requires_grad() ? products.input_gradient(by_y, x, filters) : x.new_empty({0}),
            products.filter_gradient(by_y, x, filters),
            biased ? products.bias_gradients(by_y).sum(0) : x.new_empty({0})};
  }

  /// By the symmetry of second derivatives, what comes in are changes of x, filters and bias.
  static variable_list backward(AutogradContext* context, const variable_list& changes) {
    const variable_list saved = context->get_saved_variables();
    const at::Tensor& by_y = saved[0];
    const at::Tensor& x = saved[1];
    const at::Tensor& filters = saved[2];
    const at::Tensor d_x = Products::dense(changes[0]);
    const at::Tensor d_filters = Products::dense(changes[1]);
    const at::Tensor d_bias = Products::dense(changes[2]);
    const Products& products = products_of(context);
    const at::Tensor part =
        d_x.defined() ? Products::dense(products.output(d_x, filters, {}, {})) : at::Tensor();
    return {products.output(x, d_filters, d_bias, part),
            x.requires_grad() ? products.input_gradient(by_y, x, d_filters) : at::Tensor(),
            d_x.defined() ? products.filter_gradient(by_y, d_x, filters) : at::Tensor(),
            {},
            {}};
  }
};

struct Convolution : torch::autograd::Function<Convolution> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& x,
                            const at::Tensor& filters, const Optional& bias,
                            const Optional& residual, const device::Device* device,
                            Geometry geometry) {
    context->saved_data["products"] =
        c10::IValue::make_capsule(c10::make_intrusive<Products>(*device, geometry));
    context->saved_data["added"] = residual.has_value();
    context->save_for_backward({x, filters, bias.value_or(at::Tensor())});
    return products_of(context).output(x, filters, bias.value_or(at::Tensor()),
                                       Products::dense(residual.value_or(at::Tensor())));
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    const variable_list saved = context->get_saved_variables();
    const at::Tensor& x = saved[0];
    const at::Tensor& filters = saved[1];
    const at::Tensor& bias = saved[2];
    const at::Tensor grad_output = Products::dense(gradients[0]);
    const Products& products = products_of(context);
    variable_list results(3);
    if (device::GradientBuffer* buffer = products.device.gradients) {
      const auto get_gradient = [&](const at::Tensor& parameter, const auto& compute) {
        if (!buffer->owns(parameter)) return compute().sum_to_size(parameter.sizes());
        buffer->compute_and_add(parameter, {grad_output, x}, compute);
        return at::Tensor();
      };
      results[1] =
          get_gradient(filters, [&] { return products.filter_gradient(grad_output, x, filters); });
      if (bias.defined()) {
        results[2] = get_gradient(bias, [&] { return products.bias_gradients(grad_output); });
      }
      if (x.requires_grad()) results[0] = products.input_gradient(grad_output, x, filters);
    } else {
      results = Gradients::apply(grad_output, x, filters, context->saved_data["products"],
                                 bias.defined());
      for (at::Tensor& result : results) {
        if (result.numel() == 0) result.reset();
      }
    }
    results.push_back(context->saved_data["added"].toBool() ? grad_output : at::Tensor());
    results.resize(6);
    return results;
  }
};

/// Zeros after the channels of dimension `dim`, up to a whole pack.
at::Tensor pad_channels(const at::Tensor& tensor, int dim) {
  const int64_t missing = -tensor.size(dim) & (kernels::kPack - 1);
  if (missing == 0) return tensor;
  std::vector<int64_t> padding(2 * (tensor.dim() - dim));
  padding.back() = missing;
  return at::constant_pad_nd(tensor, padding);
}

}  // namespace

at::Tensor convolve(const device::Device& device, const at::Tensor& x, const at::Tensor& filters,
                    const Optional& bias, const Optional& residual, int stride) {
  // DDPM pads as TensorFlow does: on the right and at the bottom only.
  const at::Tensor padded = stride == 1 ? x : at::constant_pad_nd(x, {0, 1, 0, 1});
  const int padding = stride == 1 ? static_cast<int>(filters.size(2) / 2) : 0;
  if (!device.kernels) {
    const at::Tensor y = at::conv2d(padded, filters, bias, stride, padding);
    return residual ? y.add(*residual) : y;
  }

  // Tensor cores and vector registers both want whole packs.
  const at::Tensor y =
      Convolution::apply(Products::dense(pad_channels(padded, 1)),
                         Products::dense(pad_channels(pad_channels(filters, 1), 0)),
                         bias ? Optional(pad_channels(*bias, 0)) : std::nullopt,
                         residual ? Optional(pad_channels(*residual, 1)) : std::nullopt, &device,
                         Geometry{stride, padding});
  return y.size(1) == filters.size(0) ? y : y.slice(1, 0, filters.size(0));
}

at::Tensor convolve_doubled(const device::Device& device, const at::Tensor& x,
                            const at::Tensor& filters, const Optional& bias) {
  if (!device.kernels || device.host_convolutions || device.second_order ||
      filters.size(0) % kernels::kPack != 0) {
    return convolve(device, at::upsample_nearest2d(x, {2 * x.size(2), 2 * x.size(3)}), filters,
                    bias);
  }
  // A pixel reaches 4 × 4 outputs, each by a sum of up to four taps: 4 products an output, not 9.
  // It pools in NCHW, because the gradient of a padded NHWC pool is wrong in LibTorch 2.11 on CUDA.
  const at::Tensor summed = at::avg_pool2d(filters.flip({2, 3}).contiguous(), 2, 1, 1, false, true,
                                           /*divisor_override=*/1);
  return Convolution::apply(Products::dense(x), Products::dense(summed.transpose(0, 1)), bias,
                            Optional(), &device, Geometry{.stride = 2, .is_transposed = true});
}

}  // namespace shape::ops
