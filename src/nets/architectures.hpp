#pragma once

#include "nets/backbone.hpp"

// What make_backbone chooses from. These take only sizes that they can divide evenly.
namespace shape::nets {

/// DDPM's U-Net or ADM's, named and wired as diffusers' UNet2DModel.
std::unique_ptr<Backbone> make_unet(const NetworkSettings& settings, int image_channels,
                                    int classes);

/// The diffusion transformer, named as diffusers' DiTTransformer2DModel.
std::unique_ptr<Backbone> make_dit(const NetworkSettings& settings, int image_channels,
                                   int classes);

}  // namespace shape::nets
