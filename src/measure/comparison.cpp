#include "measure/comparison.hpp"

#include <ATen/ops/from_blob.h>

#include "base/error.hpp"
#include "measure/random_features.hpp"

namespace shape::measure {

void Features::fill(size_t table, int64_t first, const at::Tensor& rows, int64_t total) {
  Array& array = tables_[std::to_string(table)];
  array.shape = {total, rows.size(1)};
  array.values.resize(total * rows.size(1));
  this->table(table).narrow(0, first, rows.size(0)).copy_(rows);
}

at::Tensor Features::table(size_t index) const {
  const Array& array = tables_.at(std::to_string(index));
  return at::from_blob(const_cast<float*>(array.values.data()), array.shape, at::kFloat);
}

std::unique_ptr<features::Extractor> load_extractor(std::string_view network,
                                                    const device::Device& device,
                                                    const data::Images& like,
                                                    const std::filesystem::path& weights,
                                                    int dinov2_grid) {
  if (network == kRandomNetwork)
    return std::make_unique<RandomFeatures>(device, like.channels(), like.units);
  if (network == network_of(Score::fid)) return features::load_inception(device.where, weights);
  return features::load_dinov2(device.where, weights, dinov2_grid);
}

Comparison::Result Comparison::operator()(Score score) {
  const size_t table = score == Score::sfid || score == Score::sparsity ? 1 : 0;
  const at::Tensor real = real_.table(table);
  const at::Tensor generated = generated_.table(table);
  switch (score) {
    case Score::fid:
    case Score::sfid:
    case Score::dinov2:
      return {features::frechet_distance(real, generated, where_)};
    case Score::frechet:
    case Score::sparsity:
      return {RandomFeatures::distance(real, generated)};
    case Score::kid: {
      const auto [mean, deviation] = features::kernel_distance(real, generated, where_);
      return {mean, deviation};
    }
    case Score::precision:
    case Score::recall:
      if (!coverage_) coverage_ = features::precision_and_recall(real, generated, where_);
      return {score == Score::precision ? coverage_->precision : coverage_->recall};
    default:
      throw Error("{} is not a score of samples", name_of(score));
  }
}

}  // namespace shape::measure
