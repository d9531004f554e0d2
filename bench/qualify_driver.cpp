// The checks and measurements of qualify.sh that need SHAPE's libraries.
#include <map>

#include "device/gpu.hpp"
#include "driver.hpp"
#include "measure/comparison.hpp"
#include "measure/hessian.hpp"
#include "store/records.hpp"
#include "support/weights.hpp"
#include "train/self_check.hpp"

namespace {

using namespace shape;
using bench::Json;
using bench::Request;

std::unique_ptr<nets::Backbone> make_target(const Request& request) {
  return nets::make_backbone(request.settings.target.network, request.images.channels());
}

Json describe_device(const Request& request) {
  if (request.device.where.is_cpu()) return Json::object();
  const device::gpu::Properties properties = device::gpu::select(0);
  return {{"name", properties.name},
          {"count", device::gpu::census().count},
          {"memory_gigabytes", properties.memory / 1e9},
          {"has_bf16", properties.has_bf16},
          {"versions", device::gpu::versions()}};
}

Json check_startup(const Request& request) {
  const auto backbone = make_target(request);
  const process::Method method = process::make_method("linear", request.settings);
  return {{"difference",
           train::check_against_reference(request.device, {*backbone, method, request.images})}};
}

/// The distance between two checkpoints of the target, relative to how far training has moved the
/// `expected` one. Adam's update does not depend on the gradient's scale, but its moment does.
Json compare_checkpoints(const Request& request) {
  const auto backbone = make_target(request);
  const nets::Layout& layout = backbone->layout();
  const auto read = [&](const char* field) {
    return store::read_checkpoint(request.fields.at(field).get<std::string>());
  };
  const store::Checkpoint actual = read("actual");
  const store::Checkpoint expected = read("expected");
  const auto distance = [](const at::Tensor& a, const at::Tensor& b) {
    return a.sub(b).norm().item<double>();
  };
  const at::Tensor weights = layout.pack(expected.weights);
  const at::Tensor moment = layout.pack(expected.first_moment);
  return {{"weights", distance(layout.pack(actual.weights), weights) /
                          distance(weights, layout.initial_weights(request.settings.seed))},
          {"first_moment",
           distance(layout.pack(actual.first_moment), moment) / moment.norm().item<double>()}};
}

/// Times a product, and then runs Lanczos for `hessian.max_products`, for its memory.
Json measure_hessian(const Request& request) {
  const HessianSettings& settings = request.settings.hessian;
  const auto backbone = make_target(request);
  const nets::Layout& layout = backbone->layout();
  const process::Method method = process::make_method("linear", request.settings);
  const measure::Hessian hessian(
      request.device, *backbone, layout.initial_weights(0),
      measure::frozen_batch(request.device, method, request.images, settings.batch, 0),
      settings.micro_batch);
  const spectrum::Operator matrix = hessian.as_operator();
  const at::Tensor direction = matrix.normal_vector({});
  const auto multiply = [&] { matrix.times(direction).sum().item(); };
  Json result = bench::time_calls(request.device, 0, multiply);
  result["kernels"] = bench::profile_kernels(request.device, multiply);
  result["products"] = measure::analyse(hessian, settings, 0).products;
  return result;
}

/// Times the features of `count` images, and their FID against as many others. It writes random
/// Inception weights to the file `weights`; they take the same time as the published ones.
Json measure_scoring(const Request& request) {
  const std::filesystem::path weights = request.fields.at("weights").get<std::string>();
  testing::write_random_inception(weights);
  const auto extractor = features::load_inception(request.device.where, weights);
  const int count = request.fields.at("count");
  const at::Tensor pictures =
      request.images.pixels.cpu().repeat({count / request.images.count() + 1, 1, 1, 1});
  const auto extract = [&](const at::Tensor& some) {
    measure::Features features;
    features.fill(0, 0, (*extractor)(some.narrow(0, 0, count)).front(), count);
    return features;
  };
  const measure::Features real = extract(pictures.flip(1));
  double value = NAN;
  const auto compute_score = [&] {
    value = measure::Comparison(real, extract(pictures), request.device.where)(Score::fid).value;
  };
  Json result = bench::time_calls(request.device, 0, compute_score);
  result["kernels"] = bench::profile_kernels(request.device, compute_score);
  result["value"] = value;
  return result;
}

}  // namespace

int main() {
  const std::map<std::string, Json (*)(const Request&)> handlers = {
      {"describe", describe_device},
      {"startup", check_startup},
      {"compare", compare_checkpoints},
      {"hessian", measure_hessian},
      {"scoring", measure_scoring}};
  return bench::serve_request(
      [&](const Request& request) { return handlers.at(request.fields.at("work"))(request); });
}
