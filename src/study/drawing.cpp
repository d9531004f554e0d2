#include "study/drawing.hpp"

#include "base/stop.hpp"

namespace shape::study {

Drawing::Drawing(const Blueprint& blueprint, const sample::Model& model,
                 const SampleSettings& settings, uint32_t seed)
    : device_(model.device()),
      denoisers_(model.replaying_denoisers(settings.guidance)),
      plan_(sample::Plan::of(model.method(), settings, seed)),
      like_(blueprint.dataset.training),
      batch_(blueprint.inference_batch()),
      passes_(plan_.passes(settings.guidance)) {}

at::Tensor Drawing::floats(int first, int count) const {
  const auto denoise = [own = denoisers_(like_.labels_of(first, count))](const at::Tensor& x,
                                                                         double sigma) {
    throw_if_stopped();
    return own(x, sigma);
  };
  return sample::generate(device_, denoise, plan_, first, like_.shape(count));
}

images::ImageSet Drawing::operator()(int first, int count) const {
  images::ImageSet all = like_.pictures(0, 0);
  if (like_.classes > 0) {
    const at::Tensor labels = like_.labels_of(first, count).cpu();
    all.labels.assign(labels.const_data_ptr<int>(), labels.const_data_ptr<int>() + count);
  }
  for (const int end = first + count; first < end; first += batch_) {
    const at::Tensor drawn = floats(first, std::min(batch_, end - first));
    if (!drawn.isfinite().all().item<bool>()) throw Error("the model's samples are not finite");
    all.append(data::to_stored(drawn, like_.units));
  }
  return all;
}

}  // namespace shape::study
