// Gives a backbone's parameter count and, for an input, its output and gradients.
#include <fstream>
#include <iostream>

#include <ATen/ops/tensor.h>
#include <ATen/ops/zeros.h>
#include <nlohmann/json.hpp>

#include "device/gradient_buffer.hpp"
#include "nets/backbone.hpp"

namespace {

using namespace shape;
using Json = nlohmann::json;

/// The file holds the weights in the order of their names, and gets the gradients.
Json differentiate(const nets::Backbone& net, const Json& request) {
  const nets::Layout& layout = net.layout();
  std::fstream file(request["file"].get<std::string>(),
                    std::ios::in | std::ios::out | std::ios::binary);
  NamedArrays arrays = layout.unpack(at::zeros({layout.size()}));
  for (auto& [name, array] : arrays)
    file.read(reinterpret_cast<char*>(array.values.data()), std::ssize(array.values) * 4);

  const auto floats = [&](const char* key) {
    return at::tensor(request[key].get<std::vector<float>>());
  };
  const at::Tensor weights = layout.pack(arrays);
  device::Device device = device::Device::cpu({});
  device::GradientBuffer gradients(device, weights);
  device.gradients = &gradients;
  nets::Pass pass{.device = device,
                  .weights = {layout, weights, &gradients},
                  .labels = floats("labels").to(at::kInt)};
  const at::Tensor x = floats("x").view(request["shape"].get<std::vector<int64_t>>());
  const at::Tensor output = net.forward(pass, x, floats("timesteps")).flatten();
  gradients.run_backward(output, floats("output_gradient"));

  file.seekp(0);
  for (const auto& [name, array] : layout.unpack(gradients.values()))
    file.write(reinterpret_cast<const char*>(array.values.data()), std::ssize(array.values) * 4);
  return std::span(output.const_data_ptr<float>(), output.numel());
}

}  // namespace

int main() {
  const Json request = Json::parse(std::cin);
  const Settings settings = resolve({}, {.assignments = request["settings"]});
  const auto net =
      nets::make_backbone(settings.target.network, request["channels"], request["classes"]);
  Json answer;
  for (const nets::Part& part : net->layout().parts()) answer["shapes"][part.name] = part.shape;
  if (request.contains("x")) answer["output"] = differentiate(*net, request);
  std::cout << answer;
}
