#pragma once

#include <functional>
#include <utility>

#include <c10/core/Device.h>
#include <c10/core/Stream.h>
#include <c10/core/TensorOptions.h>

#include "base/settings.hpp"
#include "kernels/kernels.hpp"

namespace shape::device {

class GradientBuffer;

using Work = std::function<void()>;

/// Where and how to compute. The default is the reference: ATen on the CPU, in float32.
struct Device {
  c10::Device where = c10::kCPU;
  c10::ScalarType precision = c10::kFloat;    ///< of activations and the working weights
  const kernels::Kernels* kernels = nullptr;  ///< null: element-wise work is a host loop
  bool fused_norm = false;
  bool host_convolutions = false;  ///< SHAPE's own, on a CPU
  bool second_order = false;       ///< operations must be differentiable twice
  /// Records work without running it, and returns what replays it. Empty: nothing is captured.
  std::function<Work(const Work&)> capture;
  /// If set, operations hand it the gradients of the weights that it owns, bypassing autograd.
  GradientBuffer* gradients = nullptr;

  static Device cpu(const DeviceSettings& settings);
  static Device gpu(int index, const DeviceSettings& settings);

  /// The same place, in float32 and with operations that have second derivatives.
  Device for_second_order() const;

  c10::TensorOptions options(c10::ScalarType type = c10::kFloat) const {
    return c10::TensorOptions(where).dtype(type);
  }

  /// A stream for one lane of work.
  c10::Stream new_stream() const;
  c10::Stream get_current_stream() const;
  /// The current stream, as the kernels take it.
  void* raw_stream() const;
};

/// Work that is enqueued on `later` from now on waits for what `earlier` has so far.
void order_streams(c10::Stream earlier, c10::Stream later);

kernels::Scalar get_scalar(c10::ScalarType type);

/// Work that is run again and again on the same tensors, as a CUDA graph where the device allows.
class Graph {
 public:
  /// Runs before the capture, in which cuDNN picks algorithms and libraries allocate.
  static constexpr int kWarmUpRuns = 2;

  Graph(const Device& device, Work work) : capture_(device.capture), work_(std::move(work)) {}

  void run() {
    if (capture_ && runs_++ == kWarmUpRuns) work_ = std::exchange(capture_, {})(work_);
    work_();
  }

 private:
  std::function<Work(const Work&)> capture_;
  Work work_;
  int runs_ = 0;
};

}  // namespace shape::device
