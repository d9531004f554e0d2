// Answers one JSON request about the U-Net, the optimiser, a method, a sampler or a frozen batch.
#include <fstream>
#include <iostream>

#include <ATen/ops/tensor.h>
#include <ATen/ops/zeros_like.h>
#include <nlohmann/json.hpp>

#include "device/gradient_buffer.hpp"
#include "images/load.hpp"
#include "measure/hessian.hpp"
#include "ops/elementwise.hpp"
#include "process/schedule.hpp"
#include "sample/sampler.hpp"
#include "train/optimiser.hpp"

namespace {

using namespace shape;
using Json = nlohmann::json;

at::Tensor tensor(const Json& json) {
  return at::tensor(json["values"].get<std::vector<float>>())
      .view(json["shape"].get<std::vector<int64_t>>());
}

Json json(const at::Tensor& tensor) {
  const at::Tensor dense = tensor.detach().contiguous();
  return {{"shape", dense.sizes().vec()},
          {"values", std::span(dense.const_data_ptr<float>(), dense.numel())}};
}

Json unet(const Json& request, const Settings& settings) {
  const at::Tensor x = tensor(request["x"]);
  const auto net = nets::make_backbone(settings.target.network, static_cast<int>(x.size(1)));
  const nets::Layout& layout = net->layout();
  // The weights are too many for JSON: a raw file holds them, and gets the gradients, by name.
  NamedArrays arrays;
  std::fstream file(request["file"].get<std::string>(),
                    std::ios::in | std::ios::out | std::ios::binary);
  const auto bytes = [](Array& array) {
    return std::span(reinterpret_cast<char*>(array.values.data()),
                     array.values.size() * sizeof(float));
  };
  for (const auto& [name, shape] : request["shapes"].items()) {
    Array& array = arrays[name] = {shape.get<std::vector<int64_t>>()};
    array.values.resize(c10::multiply_integers(array.shape));
    file.read(bytes(array).data(), std::ssize(bytes(array)));
  }

  const at::Tensor weights = layout.pack(arrays);
  device::Device device = device::Device::cpu({});
  device::GradientBuffer gradients(device, weights);
  device.gradients = &gradients;
  nets::Pass pass{device, {layout, weights, &gradients}};
  const at::Tensor output = net->forward(pass, x, tensor(request["timesteps"]));
  gradients.run_backward(output, tensor(request["output_gradient"]));

  file.seekp(0);
  for (auto& [name, array] : layout.unpack(gradients.values()))
    file.write(bytes(array).data(), std::ssize(bytes(array)));
  return {{"output", json(output)}, {"parameters", layout.parameter_count()}};
}

Json adam(const Json& request, const Settings& settings) {
  train::Optimiser optimiser(device::Device::cpu({}), settings.target.training,
                             tensor(request["weights"]));
  for (const Json& gradient : request["gradients"])
    optimiser.update(tensor(gradient), at::tensor(0.F));
  return {{"weights", json(optimiser.state().weights)}, {"ema", json(optimiser.ema())}};
}

/// Each x that the sampler shows a fixed denoiser, with its σ and its fresh noise, and then the
/// result.
Json sampler(const Json& request, const Settings& settings) {
  const process::Method method =
      process::make_method(request["schedule"].get<std::string>(), settings);
  const process::Ladder& ladder = method.ladder;
  const sample::Plan plan = sample::Plan::of(method, settings.sample, 0);
  Json steps;
  const auto denoise = [&](const at::Tensor& x, double sigma) {
    steps.push_back(
        {{"x", json(x)}, {"sigma", sigma}, {"timestep", ladder.nearest_timestep(sigma)}});
    return sample::Guess(x.div(1 + sigma * sigma).tanh(), x.sin());
  };
  const at::Tensor result = sample::generate({}, denoise, plan, 0, {1, 1, 8, 8});
  for (uint32_t step = 1; step < steps.size(); ++step) {
    steps[step]["noise"] = json(ops::normal({}, {0, Purpose::sampling, step}, result.sizes()));
  }
  return {{"steps", steps}, {"result", json(result)}};
}

/// The table that the trainer sees, a row a level.
Json levels(const Json& request, const Settings& settings) {
  const process::Method method =
      process::make_method(request["schedule"].get<std::string>(), settings);
  return json(data::LevelTable({}, method.levels(), false).rows());
}

/// The inputs, timesteps and noise of the Hessian stage's first batch.
Json batch(const Json& request, const Settings& settings) {
  const DataSettings& data = settings.data;
  const data::Dataset dataset =
      data::split(images::decoded({data.path, settings.cache, data.resolution, data.limit}),
                  data.validation, at::kCPU);
  const process::Method method{
      process::make_ladder(request["schedule"].get<std::string>(), settings.timesteps)};
  const data::Batch drawn =
      measure::frozen_batch({}, method, dataset.validation, settings.hessian.batch, 0);
  return Json::array({json(drawn.input), json(drawn.condition()), json(drawn.target)});
}

}  // namespace

int main() {
  const Json request = Json::parse(std::cin);
  const Settings settings = resolve({}, {.assignments = request["settings"]});
  const std::map<std::string, Json (*)(const Json&, const Settings&)> answers = {
      {"unet", unet}, {"adam", adam}, {"sampler", sampler}, {"levels", levels}, {"batch", batch}};
  std::cout << answers.at(request["ask"])(request, settings);
}
