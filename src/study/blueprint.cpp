#include "study/blueprint.hpp"

#include "base/log.hpp"
#include "base/spec.hpp"
#include "train/self_check.hpp"

namespace shape::study {

Blueprint::Blueprint(const Session& session, const data::Dataset& dataset, Size size,
                     std::string_view spec)
    : settings(with_method(session.settings(), spec)),
      sizes(size == Size::proxy ? settings.proxy : settings.target),
      dataset(dataset),
      method(process::make_method(
          spec, settings, dataset.training.are_pictures() ? process::kPictureDeviation : 1)),
      backbone(nets::make_backbone(sizes.network, dataset.training.channels(),
                                   dataset.training.classes)),
      device_(session.placement().device) {}

train::Recipe Blueprint::recipe(uint32_t seed) const {
  return {*backbone, method, dataset.training, sizes.training, settings.augment, seed};
}

sample::Model Blueprint::model(const at::Tensor& weights) const {
  return {device_,
          *backbone,
          method,
          weights,
          {dataset.training.are_pictures(), dataset.training.classes}};
}

int Blueprint::inference_batch() const {
  const int trained = std::min(sizes.training.micro_batch, sizes.training.batch);
  return device_.where.is_cpu() ? trained : std::min(4 * trained, 65535 / 2);
}

void Blueprint::check_fast_path(Session& session) const {
  const std::string name = &sizes == &settings.proxy ? "proxy" : "target";
  if (device_.where.is_cpu() || !session.is_first_time(name + to_toml(settings))) return;
  session.world().together([&] {
    log::info("a step of the {} on the GPU is within {:.1e} of the reference", name,
              train::check_against_reference(device_, recipe(settings.seed)));
  });
}

}  // namespace shape::study
