#pragma once

#include <optional>

#include "nets/layers.hpp"

namespace shape::nets {

/// Waves whose frequencies fall geometrically from 1 towards 1 / 10,000.
struct Sinusoids {
  int channels;
  bool cosines_first = false;
  bool ends_slowest = false;  ///< the last frequency is 1 / 10,000 itself, as in DDPM

  /// A row for each of the float32 `positions`.
  at::Tensor operator()(const at::Tensor& positions) const;
};

struct EmbeddingOptions {
  Sinusoids sinusoids;
  int width;
  Start start;
  int classes;
  float class_deviation;  ///< of the classes' rows before training
};

/// The condition and the label as one vector.
class Embedding {
 public:
  Embedding(Layout& layout, const EmbeddingOptions& options);

  /// A row for each example, or one for all.
  at::Tensor operator()(Pass& pass, const at::Tensor& condition) const;

 private:
  at::Tensor of_labels(Pass& pass) const;

  Sinusoids sinusoids_;
  Linear first_;
  Linear second_;
  std::optional<Parameter> classes_;  ///< a row for each, and then one for no label
};

}  // namespace shape::nets
