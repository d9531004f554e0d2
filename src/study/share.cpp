#include "study/share.hpp"

#include <ATen/Parallel.h>
#include <c10/core/DeviceGuard.h>

#include "base/progress.hpp"
#include "base/pulse.hpp"
#include "base/stop.hpp"
#include "cluster/farm.hpp"

namespace shape::study {

Json unless_stopped(const std::function<Json()>& work) {
  try {
    return work();
  } catch (const Stopped&) {
    return nullptr;
  } catch (...) {
    request_stop();
    throw;
  }
}

void share_out(const Session& session, Threads threads, const Tasks& tasks) {
  cluster::World& world = session.world();
  const c10::Device where = session.placement().device.where;
  const int lanes = where.is_cpu() && threads == Threads::one_each ? session.threads() : 1;
  at::set_num_threads(session.threads() / lanes);
  const auto work = [&](const Json& description) {
    const Watched watched("working on " + tasks.label);
    const c10::DeviceGuard on_device(where);
    at::init_num_threads();
    return tasks.work(description);
  };

  cluster::Farm farm(world, lanes, [&](const Json& wave) {
    if (wave.size() > 1) return side_by_side(wave, work);
    return Json::array({unless_stopped([&] { return work(wave[0]); })});
  });
  if (world.leads()) {
    int64_t done = tasks.done;
    Progress progress(tasks.label, tasks.unit, done, tasks.total);
    const auto on_result = [&](size_t task, const Json& result) {
      progress.update(done += tasks.collect(task, result));
    };
    farm.run(tasks.count, tasks.describe, {on_result, [](size_t) {}});
    farm.dismiss();
  } else {
    farm.serve();
  }
  at::set_num_threads(session.threads());
  if (world.any(stop_requested())) {
    world.together(
        [&] { throw Stopped("{} has stopped; the same command resumes it", tasks.label); });
  }
}

Json to_json(images::ImageSet images) {
  return {images.count,
          images.height,
          images.width,
          images.channels,
          Json::binary(std::move(images.pixels)),
          images.floats,
          images.labels};
}

images::ImageSet to_images(const Json& json) {
  return {json[0], json[1], json[2], json[3], json[4].get_binary(), json[5], json[6]};
}

}  // namespace shape::study
