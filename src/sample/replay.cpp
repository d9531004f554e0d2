#include "sample/replay.hpp"

#include <memory>

#include <c10/core/StreamGuard.h>

#include "base/error.hpp"

namespace shape::sample {
namespace {

class Replay {
 public:
  Replay(const device::Device& device, Network network)
      : network_(std::move(network)),
        stream_(device.new_stream()),
        graph_(device, [this] { output_.copy_(network_(input_, condition_, labels_)); }) {}

  at::Tensor operator()(const at::Tensor& input, const at::Tensor& condition,
                        const at::Tensor& labels) {
    if (!input_.defined()) {
      input_ = input.clone();
      condition_ = condition.clone();
      if (labels.defined()) labels_ = labels.clone();
      output_ = network_(input, condition, labels).clone();
      return output_;
    }
    if (input.sizes() != input_.sizes()) return network_(input, condition, labels);

    input_.copy_(input);
    condition_.copy_(condition);
    if (labels.defined()) labels_.copy_(labels);
    run();
    if (calls_++ == device::Graph::kWarmUpRuns) require_same(network_(input, condition, labels));
    return output_;
  }

 private:
  /// The caller's stream may be the default one, on which nothing can be captured.
  void run() {
    const c10::StreamGuard own(stream_);
    device::order_streams(own.original_stream(), stream_);
    graph_.run();
    device::order_streams(stream_, own.original_stream());
  }

  void require_same(const at::Tensor& expected) const {
    if (!output_.sub(expected).norm().gt(expected.norm().mul(0.01)).item<bool>()) return;
    throw Error(
        "the sampler's graph does not replay the network. Please report this; cuda.graph=false "
        "avoids it");
  }

  Network network_;
  c10::Stream stream_;
  at::Tensor input_;
  at::Tensor condition_;
  at::Tensor labels_;
  at::Tensor output_;
  device::Graph graph_;
  int64_t calls_ = 0;
};

}  // namespace

Network replaying(const device::Device& device, Network network) {
  if (!device.capture) return network;
  return std::bind_front(&Replay::operator(), std::make_shared<Replay>(device, std::move(network)));
}

}  // namespace shape::sample
