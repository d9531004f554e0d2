// Times and profiles a training step or the sampler from inside, for rows/networks.py.
#include <list>

#include "base/error.hpp"
#include "driver.hpp"
#include "sample/model.hpp"
#include "train/trainer.hpp"

namespace {

using namespace shape;
using bench::Json;
using bench::Request;

Json measure_calls(const Request& request, const std::function<void()>& call) {
  Json result = bench::time_calls(request.device, request.fields.at("seconds"), call);
  if (request.fields.value("profile", false)) {
    result["kernels"] = bench::profile_kernels(request.device, call);
  }
  return result;
}

/// With several `lanes`, as many models train side by side, as a rank's proxies do.
Json measure_training(const Request& request, const nets::Backbone& backbone,
                      const process::Method& method) {
  std::list<train::Trainer> trainers;
  while (std::ssize(trainers) < request.fields.value("lanes", 1)) {
    trainers.emplace_back(request.device, train::Recipe{backbone, method, request.images,
                                                        request.settings.target.training});
  }
  const int step_count = request.fields.at("steps");
  Json result = measure_calls(request, [&] {
    for (int i = 0; i < step_count; ++i)
      std::ranges::for_each(trainers, &train::Trainer::enqueue_step);
    if (!std::ranges::all_of(trainers, &train::Trainer::poll)) throw Error("training diverged");
  });
  result["evaluations"] = step_count * trainers.size();
  return result;
}

Json measure_sampling(const Request& request, const nets::Backbone& backbone,
                      const process::Method& method) {
  const sample::Model model(request.device, backbone, method, backbone.layout().initial_weights(0));
  SampleSettings sampling = request.settings.sample;
  sampling.steps = request.fields.at("steps");
  const sample::Plan plan = sample::Plan::of(method, sampling, 0);
  const sample::Denoiser denoise = model.replaying_denoisers()({});
  int evaluation_count = 0;
  const auto counted = [&](const at::Tensor& x, double sigma) {
    ++evaluation_count;
    return denoise(x, sigma);
  };
  const auto shape = request.images.shape(request.settings.target.training.batch);
  Json result = measure_calls(request, [&] {
    evaluation_count = 0;
    sample::generate(request.device, counted, plan, 0, shape).cpu();
  });
  result["evaluations"] = evaluation_count;
  return result;
}

}  // namespace

int main() {
  return bench::serve_request([](const Request& request) {
    const auto backbone =
        nets::make_backbone(request.settings.target.network, request.images.channels());
    const auto measure = request.fields.at("work") == "train" ? measure_training : measure_sampling;
    Json result = measure(request, *backbone, process::make_method("linear", request.settings));
    result["parameters"] = backbone->layout().parameter_count();
    return result;
  });
}
