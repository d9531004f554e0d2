#include "driver.hpp"

#include <algorithm>
#include <iostream>

#include <ATen/Parallel.h>
#include <torch/csrc/autograd/profiler_kineto.h>

#include "base/error.hpp"
#include "base/progress.hpp"
#include "device/gpu.hpp"
#include "images/load.hpp"

namespace shape::bench {
namespace {

device::Device open_device(const DeviceSettings& settings) {
  at::set_num_threads(settings.threads);
  if (settings.choice != DeviceChoice::cuda) return device::Device::cpu(settings);
  if (const auto census = device::gpu::census(); census.count == 0) {
    throw InputError("no GPU can be used: {}", census.why_none);
  }
  return device::Device::gpu(0, settings);
}

data::Images make_synthetic_images(int size, int channels, c10::Device where) {
  const data::Images images =
      data::whole(images::load({.path = "builtin", .resolution = size, .limit = 512}));
  return {images.pixels.repeat({1, 1, 1, channels}).slice(3, 0, channels).contiguous().to(where),
          images.indices.to(where)};
}

}  // namespace

Request::Request(Json json)
    : fields(std::move(json)),
      settings(resolve({}, {.assignments = fields.at("settings")})),
      device(open_device(settings.device)),
      images(make_synthetic_images(fields.value("size", 32), fields.value("channels", 3),
                                   device.where)) {}

int serve_request(const std::function<Json(const Request&)>& handle) {
  try {
    const Request request(Json::parse(std::cin));
    Json result = handle(request);
    if (!request.device.where.is_cpu()) {
      result["device_megabytes"] = device::gpu::take_peak_bytes() / 1e6;
    }
    std::cout << result << '\n';
    return 0;
  } catch (...) {
    return report_current_exception();
  }
}

Json time_calls(const device::Device& device, double budget_seconds,
                const std::function<void()>& call) {
  const Stopwatch start;
  call();
  Json result = {{"warm_up", start.seconds()}};
  if (!device.where.is_cpu()) device::gpu::take_peak_bytes();
  for (const Stopwatch spent; spent.seconds() < budget_seconds || result["calls"].size() < 3;) {
    const Stopwatch watch;
    call();
    result["calls"].push_back(watch.seconds());
  }
  return result;
}

Json profile_kernels(const device::Device& device, const std::function<void()>& call) {
  namespace profiler = torch::autograd::profiler;
  using torch::profiler::impl::ActivityType;
  const torch::profiler::impl::ProfilerConfig config(torch::profiler::impl::ProfilerState::KINETO);
  const std::set activities = {device.where.is_cpu() ? ActivityType::CPU : ActivityType::CUDA};
  profiler::prepareProfiler(config, activities);
  profiler::enableProfiler(config, activities);
  call();
  std::vector<profiler::KinetoEvent> events = profiler::disableProfiler()->events();
  std::ranges::sort(events, {}, &profiler::KinetoEvent::startNs);
  Json kernels = Json::array();
  for (const profiler::KinetoEvent& event : events) {
    if (event.deviceType() != device.where.type()) continue;
    kernels.push_back({event.name(), event.durationNs() / 1e3});
  }
  return kernels;
}

}  // namespace shape::bench
