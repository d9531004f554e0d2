#pragma once

#include "train/trainer.hpp"

namespace shape::train {

/// Takes one small step of `recipe` as `device` would, with its kernels, precision and replayed
/// graph, and the same step with ATen on the CPU in float32. Throws if the loss, or the change in
/// any tensor, differs by more than rounding explains. Returns the largest relative difference.
double check_against_reference(const device::Device& device, const Recipe& recipe);

}  // namespace shape::train
