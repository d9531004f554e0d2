#pragma once

#include <span>
#include <vector>

#include "images/container.hpp"
#include "images/reading.hpp"

namespace shape::images {

/// The batches of CIFAR-10 or CIFAR-100, in their binary version, among `files`: the test
/// batch for Split::test, and otherwise the training ones.
std::vector<Entry> find_cifar_batches(std::span<const Entry> files, Split split);

ImageSet read_cifar(const Container& container, std::span<const Entry> batches,
                    const Reading& reading);

}  // namespace shape::images
