#pragma once

#include <array>
#include <filesystem>

#include "base/records.hpp"
#include "base/settings.hpp"

// The files of diffusers' DDPMPipeline. Readers throw InputError, which names the file and
// whatever in it SHAPE cannot match.
namespace shape::exchange {

inline constexpr const char* kModelIndex = "model_index.json";
inline constexpr const char* kUNetConfig = "config.json";
inline constexpr const char* kSchedulerConfig = "scheduler_config.json";
inline constexpr const char* kUnits = "units.json";
inline constexpr const char* kWeights = "diffusion_pytorch_model.safetensors";

/// Height and width.
using ImageSize = std::array<int, 2>;

struct UNet {
  NetworkSettings network;
  int image_channels = 0;
  ImageSize size{};
};
std::string encode_unet(const UNet& unet);
UNet read_unet(const std::filesystem::path& file);

struct Scheduler {
  std::vector<double> betas;
  Variance variance = Variance::small;
  bool is_trailing = true;
  Prediction prediction = Prediction::epsilon;
  bool clips = true;
};
/// diffusers' names for the first three kinds of Prediction, which are all that it has.
inline constexpr std::array kTheirPredictions = {"epsilon", "v_prediction", "sample"};

std::string encode_scheduler(const Scheduler& scheduler);
Scheduler read_scheduler(const std::filesystem::path& file);

std::string encode_weights(const NamedArrays& weights);
/// As float32 and under today's names. They must be exactly those of `unet`.
NamedArrays read_weights(const std::filesystem::path& file, const UNet& unet);

}  // namespace shape::exchange
