#pragma once

#include <ATen/core/Tensor.h>

#include "process/level.hpp"

namespace shape::data {

/// Noisy examples, ready for the network. See process::Level for what they mean.
struct Batch {
  at::Tensor input;
  at::Tensor target;
  at::Tensor levels;         ///< each example's process::Level, as a row
  at::Tensor level_numbers;  ///< int32: their places in the table
  at::Tensor labels;         ///< int32; undefined without classes

  at::Tensor condition() const { return column(levels, &process::Level::condition); }
  Batch slice(int begin, int end) const;

  /// Each example's mean squared error, given the network's `output`.
  at::Tensor errors(const at::Tensor& output) const;
  /// Their weighted sum.
  at::Tensor loss(const at::Tensor& errors) const;
  /// That, plus the loss that teaches a learned variance, if `output` has one.
  at::Tensor training_loss(const at::Tensor& output, const at::Tensor& errors) const;

  /// One field of each row of a table of levels, as a view.
  static at::Tensor column(const at::Tensor& levels, float process::Level::* field);
};

}  // namespace shape::data
