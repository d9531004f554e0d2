#pragma once

#include "features/extractor.hpp"

namespace shape::features {

/// What the networks share: it feeds them any number of pictures in batches that suit the device,
/// and throws Stopped between batches on request.
class BatchedExtractor : public Extractor {
 public:
  std::vector<at::Tensor> operator()(const at::Tensor& pictures) const final;

 protected:
  /// `widths` has the number of features in each table.
  BatchedExtractor(c10::Device where, std::vector<int64_t> widths);

 private:
  /// The same for one batch on the device, where the results stay.
  virtual std::vector<at::Tensor> extract(const at::Tensor& pictures) const = 0;

  c10::Device where_;
  std::vector<int64_t> widths_;
};

}  // namespace shape::features
