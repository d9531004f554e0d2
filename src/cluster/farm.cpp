#include "cluster/farm.hpp"

#include <algorithm>
#include <map>

#include <nlohmann/json.hpp>

#include "base/stop.hpp"

namespace shape::cluster {
namespace {

using Json = nlohmann::json;

constexpr std::chrono::milliseconds kPause{2};
const std::string kDismiss = "dismiss";
const std::string kStop = "stop";

// CBOR keeps every bit of a double, and NaN.
std::string encode(const Json& json) {
  std::string bytes;
  Json::to_cbor(json, bytes);
  return bytes;
}

}  // namespace

Farm::Farm(const World& world, int lanes, Work work) : world_(world), work_(std::move(work)) {
  for (const std::string& count : world.gather(std::to_string(lanes))) {
    lanes_.push_back(std::stoi(count));
  }
  worker_ = std::jthread([this](const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (wake_.wait(lock, stop, [this] { return next_.valid(); })) std::exchange(next_, {})();
  });
}

Farm::~Farm() {
  // An error cut run() short: do not wait for hours of training.
  if (reply_.valid()) request_stop();
}

void Farm::start_wave(std::string wave) {
  const std::scoped_lock lock(mutex_);
  next_ = std::packaged_task<std::string()>(
      [this, wave = std::move(wave)] { return encode(work_(Json::from_cbor(wave))); });
  reply_ = next_.get_future();
  wake_.notify_one();
}

std::optional<std::string> Farm::finished_wave() {
  if (!reply_.valid()) {
    std::this_thread::sleep_for(kPause);
  } else if (reply_.wait_for(kPause) == std::future_status::ready) {
    return reply_.get();
  }
  return std::nullopt;
}

void Farm::run(size_t tasks, const std::function<Json(size_t)>& describe,
               const Listener& listener) {
  std::map<int, size_t> first_task_of;  // for each busy rank
  size_t next = 0;
  size_t answered = 0;
  bool stopping = false;

  const auto hand_out = [&] {
    for (int rank = 0; rank < world_.size() && next < tasks; ++rank) {
      if (first_task_of.contains(rank)) continue;
      // Spread the tasks over the free ranks before filling any rank's lanes.
      const size_t free = world_.size() - first_task_of.size();
      const size_t count = std::min(lanes_[rank], (tasks - next + free - 1) / free);
      Json descriptions = Json::array();
      for (size_t task = next; task < next + count; ++task) descriptions.push_back(describe(task));
      const std::string wave = encode(descriptions);
      rank == 0 ? start_wave(wave) : world_.send(rank, wave);
      first_task_of[rank] = std::exchange(next, next + count);
    }
  };
  const auto collect = [&](int rank, const std::string& reply) {
    size_t task = first_task_of.extract(rank).mapped();
    for (const Json& result : Json::from_cbor(reply)) {
      result.is_null() ? request_stop() : listener.on_result(task, result);
      ++task;
      ++answered;
    }
  };
  const auto top_up = [&] {
    if (!listener.on_spare_lanes || stop_requested()) return;
    size_t free = 0;
    for (int rank = 0; rank < world_.size(); ++rank) {
      if (!first_task_of.contains(rank)) free += lanes_[rank];
    }
    if (free > tasks - next) tasks += listener.on_spare_lanes(free - (tasks - next));
  };

  top_up();
  do {
    if (!stop_requested()) {
      hand_out();
    } else if (!std::exchange(stopping, true)) {
      for (int rank = 1; rank < world_.size(); ++rank) world_.send(rank, kStop);
    }
    const size_t answered_before = answered;
    if (const auto reply = finished_wave()) collect(0, *reply);
    while (const auto message = world_.try_receive()) collect(message->from, message->bytes);
    if (answered > answered_before) top_up();
    listener.on_tick(next - answered);
  } while (!first_task_of.empty() || (next < tasks && !stop_requested()));
}

void Farm::dismiss() const {
  for (int rank = 1; rank < world_.size(); ++rank) world_.send(rank, kDismiss);
}

void Farm::serve() {
  while (true) {
    if (const auto reply = finished_wave()) world_.send(0, *reply);
    const auto message = world_.try_receive();
    if (!message) continue;
    if (message->bytes == kDismiss) return;
    message->bytes == kStop ? request_stop() : start_wave(message->bytes);
  }
}

}  // namespace shape::cluster
