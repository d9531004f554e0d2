#pragma once

#include "sample/model.hpp"
#include "study/session.hpp"

namespace shape::study {

/// What a SPEC comes to, as a proxy or as a target, on the run's data: everything but weights.
/// It must outlive the recipes and models that it gives.
class Blueprint {
 public:
  Blueprint(const Session& session, const data::Dataset& dataset, Size size, std::string_view spec);
  /// All ranks make this call, which may load the data.
  Blueprint(Session& session, Size size, std::string_view spec)
      : Blueprint(session, session.dataset(size), size, spec) {}
  Blueprint(const Blueprint&) = delete;
  Blueprint& operator=(const Blueprint&) = delete;

  const Settings settings;  ///< the run's, with the SPEC's additions
  const ModelSettings& sizes;
  const data::Dataset& dataset;
  const process::Method method;
  const std::unique_ptr<const nets::Backbone> backbone;

  const nets::Layout& layout() const { return backbone->layout(); }
  train::Recipe recipe(uint32_t seed) const;
  sample::Model model(const at::Tensor& weights) const;
  /// Without a backward pass, a GPU has room for more images than training takes.
  int inference_batch() const;

  /// On a GPU, has every rank compare a step with the reference, once for each kind of model.
  void check_fast_path(Session& session) const;

 private:
  const device::Device& device_;
};

}  // namespace shape::study
