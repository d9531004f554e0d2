#pragma once

#include <functional>

#include <nlohmann/json.hpp>

#include "base/settings.hpp"
#include "data/dataset.hpp"
#include "device/device.hpp"

// What the drivers that run networks have in common.
namespace shape::bench {

using Json = nlohmann::json;

/// A driver's request, with the settings, device and synthetic images that it names.
struct Request {
  explicit Request(Json json);

  Json fields;
  Settings settings;
  device::Device device;
  data::Images images;
};

/// Reads a request from standard input and prints the result of `handle`. Returns the exit status.
int serve_request(const std::function<Json(const Request&)>& handle);

/// Times `call` at least three times and for `budget_seconds`. The first call, in which libraries
/// choose algorithms and graphs are captured, is reported apart as `warm_up`. It is also left out
/// of a GPU's peak memory, because cuDNN's search takes whatever workspace is free.
Json time_calls(const device::Device& device, double budget_seconds,
                const std::function<void()>& call);

/// The name and microseconds of each kernel that `call` launches on a GPU, in launch order and with
/// graph replays included. On a CPU, those of each ATen operator, nested ones included.
Json profile_kernels(const device::Device& device, const std::function<void()>& call);

}  // namespace shape::bench
