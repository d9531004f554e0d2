#include "ops/attention.hpp"

#include <cmath>

#include <ATen/ops/scaled_dot_product_attention.h>

namespace shape::ops {

at::Tensor attention(const device::Device& device, const at::Tensor& inputs, int heads) {
  const int64_t width = inputs.size(1) / 3 / heads;
  const std::vector<at::Tensor> parts =
      inputs.permute({0, 2, 3, 1}).reshape({inputs.size(0), -1, 3, heads, width}).unbind(2);
  const at::Tensor query = parts[0].transpose(1, 2);
  const at::Tensor key = parts[1].transpose(1, 2);
  const at::Tensor value = parts[2].transpose(1, 2);
  const at::Tensor mixed =
      device.second_order ? query.div(std::sqrt(width)).matmul(key.mT()).softmax(-1).matmul(value)
                          : at::scaled_dot_product_attention(query, key, value);
  return mixed.transpose(1, 2)
      .reshape({inputs.size(0), inputs.size(2), inputs.size(3), -1})
      .permute({0, 3, 1, 2});
}

}  // namespace shape::ops
