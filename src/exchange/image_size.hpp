#pragma once

#include "exchange/pipeline.hpp"
#include "store/target_folder.hpp"

// A U-Net's weights fit images of many sizes, so a model's file does not say which it was made for.
namespace shape::exchange {

/// Of the images that the settings give. Unless data.resolution says, it reads some.
ImageSize image_size(const Settings& settings);

/// Of a target's images, from its own files if they say.
ImageSize image_size(const store::TargetFolder& folder, const Settings& settings);

}  // namespace shape::exchange
