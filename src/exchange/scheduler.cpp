#include <algorithm>

#include <fmt/format.h>

#include "exchange/config.hpp"
#include "exchange/pipeline.hpp"
#include "process/schedule.hpp"

namespace shape::exchange {
namespace {

/// The last two are those of early releases.
constexpr const char* kDefaults = R"({
  "_class_name": "DDPMScheduler", "num_train_timesteps": 1000, "beta_start": 0.0001,
  "beta_end": 0.02, "beta_schedule": "linear", "trained_betas": null,
  "variance_type": "fixed_small", "clip_sample": true, "prediction_type": "epsilon",
  "thresholding": false, "dynamic_thresholding_ratio": 0.995, "clip_sample_range": 1.0,
  "sample_max_value": 1.0, "timestep_spacing": "leading", "steps_offset": 0,
  "rescale_betas_zero_snr": false, "predict_epsilon": true, "tensor_format": "pt"})";

/// What SHAPE's sampler has no setting for.
constexpr const char* kFixed = R"({
  "_class_name": "DDPMScheduler", "clip_sample": true,
  "clip_sample_range": 1.0, "thresholding": false, "steps_offset": 0,
  "rescale_betas_zero_snr": false})";

std::vector<double> listed_betas(Config& config, int timesteps) {
  const Json& list = config["trained_betas"];
  const auto is_beta = [&](const Json& item) {
    return item.is_number() && item > 0 && (item < 1 || (item == 1 && &item == &list.back()));
  };
  const bool is_sound =
      list.is_array() && std::ssize(list) == timesteps && std::ranges::all_of(list, is_beta);
  config.require("trained_betas", is_sound, "num_train_timesteps numbers between 0 and 1");
  return is_sound ? list.get<std::vector<double>>() : std::vector<double>();
}

std::vector<double> named_betas(Config& config, int timesteps) {
  config.require_one_of("beta_schedule",
                        {"linear", "scaled_linear", "sigmoid", "squaredcos_cap_v2"});
  const Json& name = config["beta_schedule"];
  const auto spec = [&](std::string_view ours) {
    return fmt::format("{}:{},{}", ours, config.number("beta_start", 1e-12, 0.999),
                       config.number("beta_end", 1e-12, 0.999));
  };
  const process::Ladder ladder =
      process::make_ladder(name == "squaredcos_cap_v2" ? "cosine"
                           : name == "scaled_linear"   ? spec("scaled-linear")
                           : name == "sigmoid"         ? spec("sigmoid-beta")
                                                       : spec("linear"),
                           timesteps);
  return {ladder.betas().begin(), ladder.betas().end()};
}

}  // namespace

std::string encode_scheduler(const Scheduler& scheduler) {
  Json json = Json::parse(kFixed);
  json["num_train_timesteps"] = scheduler.betas.size();
  json["trained_betas"] = scheduler.betas;
  json["variance_type"] = scheduler.variance == Variance::small ? "fixed_small" : "fixed_large";
  json["prediction_type"] = kTheirPredictions.at(int(scheduler.prediction));
  json["clip_sample"] = scheduler.clips;
  json["timestep_spacing"] = "trailing";
  return json.dump(2) + '\n';
}

Scheduler read_scheduler(const std::filesystem::path& file) {
  Config config(file, Json::parse(kDefaults));
  for (const Json fixed = Json::parse(kFixed); const auto& [key, value] : fixed.items()) {
    config.require_one_of(key, std::vector(1, value));
  }
  config.require("predict_epsilon", config["predict_epsilon"] == true, "true");
  config.require_one_of("variance_type", {"fixed_small", "fixed_small_log", "fixed_large"});
  config.require_one_of("prediction_type", {kTheirPredictions.begin(), kTheirPredictions.end()});
  const int timesteps = config.integer("num_train_timesteps", 2, 100'000);
  Scheduler scheduler{
      (config["trained_betas"].is_null() ? named_betas : listed_betas)(config, timesteps),
      config["variance_type"] == "fixed_large" ? Variance::large : Variance::small,
      config["timestep_spacing"] == "trailing"};
  config.refuse_mismatches();
  scheduler.prediction = static_cast<Prediction>(
      std::ranges::find(kTheirPredictions, config["prediction_type"].get<std::string>()) -
      kTheirPredictions.begin());
  return scheduler;
}

}  // namespace shape::exchange
