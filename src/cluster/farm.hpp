#pragma once

#include <condition_variable>
#include <functional>
#include <future>
#include <mutex>
#include <thread>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "cluster/world.hpp"

namespace shape::cluster {

/// Hands tasks out to whichever ranks are free, rank 0 included, a wave at a time. Each rank works
/// on a second thread, so that its main one can go on listening.
class Farm {
 public:
  /// Takes an array of tasks and gives an array of their results, with null for each that a stop
  /// request cut short.
  using Work = std::function<nlohmann::json(const nlohmann::json& wave)>;

  /// All ranks construct it. `lanes` is how many tasks this one takes at once.
  Farm(const World& world, int lanes, Work work);
  Farm(const Farm&) = delete;
  Farm& operator=(const Farm&) = delete;
  ~Farm();

  struct Listener {
    std::function<void(size_t task, const nlohmann::json& result)> on_result;
    std::function<void(size_t tasks_running)> on_tick;
    /// Optional. Told of lanes that are about to go unused, it returns how many tasks it has added.
    std::function<size_t(size_t lanes)> on_spare_lanes;
  };

  /// On rank 0: returns once every task has a result, or all ranks have heeded a stop request.
  /// A task is described only when it is handed out.
  void run(size_t tasks, const std::function<nlohmann::json(size_t)>& describe,
           const Listener& listener);
  /// On rank 0: lets the others leave serve().
  void dismiss() const;

  /// On the other ranks: works until dismissed.
  void serve();

 private:
  void start_wave(std::string wave);
  /// Waits a moment for this rank's wave.
  std::optional<std::string> finished_wave();

  const World& world_;
  Work work_;
  std::vector<size_t> lanes_;
  std::future<std::string> reply_;

  // One lasting thread, because cuDNN's choice of algorithms is kept by thread.
  std::mutex mutex_;
  std::condition_variable_any wake_;
  std::packaged_task<std::string()> next_;
  std::jthread worker_;
};

}  // namespace shape::cluster
