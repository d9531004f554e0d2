#pragma once

#include <future>

#include <nlohmann/json.hpp>

#include "study/session.hpp"

// Ways for ranks and threads to divide work and to agree on things.
namespace shape::study {

using Json = nlohmann::json;

/// What `work` returns, or null if a stop request cuts it short. Any other error calls off the
/// rank's other work, which might have hours to go.
Json unless_stopped(const std::function<Json()>& work);

/// unless_stopped of `work` for each item, each on a thread of its own.
Json side_by_side(const auto& items, const auto& work) {
  std::vector<std::future<Json>> running;
  for (const auto& item : items) {
    running.push_back(std::async(std::launch::async, unless_stopped, [&] { return work(item); }));
  }
  Json results = Json::array();
  for (std::future<Json>& result : running) results.push_back(result.get());
  return results;
}

/// What `find` returns on rank 0, on every rank.
auto from_leader(cluster::World& world, const auto& find) {
  std::string bytes;
  world.on_leader([&] { Json::to_cbor(Json(find()), bytes); });
  return Json::from_cbor(world.broadcast(bytes)).get<decltype(find())>();
}

/// Independent tasks. Only rank 0 needs more than `work`, and only rank 0 touches the run.
struct Tasks {
  std::string label;
  std::string unit;
  int64_t done = 0;  ///< in units, by earlier jobs
  int64_t total = 0;
  size_t count = 0;
  std::function<Json(size_t task)> describe;
  std::function<Json(const Json& description)> work;
  /// Takes a result in, and returns how many units that makes.
  std::function<int64_t(size_t task, const Json& result)> collect;
};

enum class Threads {
  one_each,  ///< as many tasks as CPU threads, so that rounding is the same on any machine size
  shared,    ///< one task at a time, for those that need much memory
};

/// Has the ranks do `tasks`, each taking the next as it comes free. Throws Stopped on a request.
void share_out(const Session& session, Threads threads, const Tasks& tasks);

Json to_json(images::ImageSet images);
images::ImageSet to_images(const Json& json);

}  // namespace shape::study
