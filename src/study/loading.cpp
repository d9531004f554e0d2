#include "study/loading.hpp"

#include <ATen/Parallel.h>

#include "base/error.hpp"
#include "base/log.hpp"
#include "base/pulse.hpp"
#include "images/load.hpp"

namespace shape::study {
namespace {

/// A larger set leaves too little for the models, and is streamed.
constexpr double kMostOfGpuForData = 0.4;

}  // namespace

Loaded load_dataset(cluster::World& world, const cluster::Placement& placement,
                    const Settings& settings, const DataSettings& data, int shrink, int threads) {
  const Watched unwatched(std::nullopt);  // reading takes as long as the set is large
  const char* key = data.path == settings.data.path ? "data.path" : "proxy.data";
  const images::LoadOptions source{data.path, settings.cache, data.resolution, data.limit, threads,
                                   key,       data.labels};
  images::Decoded images;
  // The others then find the set in the cache.
  world.on_leader([&] { images = images::decoded(source, shrink); });
  Loaded loaded{.key = key};
  world.together([&] {
    if (!world.leads()) images = images::decoded(source, shrink);
    const c10::Device where = placement.device.where;
    const double bytes = images.form.count * images.form.image_bytes();
    const bool fits = where.is_cpu() || bytes <= kMostOfGpuForData * placement.gpu_memory;
    at::set_num_threads(1);
    loaded.dataset = data::split(images, data.validation, where, data.stream || !fits);
    loaded.variances = measure::principal_variances(loaded.dataset.training);
    loaded.fingerprint = images.fingerprint;
    if (!(loaded.variances.largest > 1e-6)) {
      throw InputError("{}: the images in {} are all alike", key, data.path);
    }
  });

  const data::Images& training = loaded.dataset.training;
  log::info("{} training and {} validation images of {} × {} × {}{}{}{}", training.count(),
            loaded.dataset.validation.count(), images.form.width, images.form.height,
            images.form.channels, training.are_pictures() ? "" : " floats",
            training.classes > 0 ? fmt::format(", in {} classes", training.classes) : "",
            training.streamed ? ", streamed from the host" : "");
  return loaded;
}

}  // namespace shape::study
