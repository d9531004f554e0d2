#include "study/networks.hpp"

#include "base/error.hpp"
#include "base/log.hpp"
#include "images/fetch.hpp"

namespace shape::study {

std::map<std::string_view, Network> load_networks(const std::set<Score>& scores,
                                                  const Settings& settings,
                                                  const device::Device& device,
                                                  const data::Images& like) {
  std::map<std::string_view, Network> networks;
  const int grid = settings.evaluate.dinov2_grid;
  for (const Score score : scores) {
    const std::string_view name = network_of(score);
    if (networks.contains(name)) continue;
    const std::filesystem::path file =
        name == kRandomNetwork ? "" : images::cached_file(name, settings.cache);
    Network& network = networks[name] = {std::string(name),
                                         measure::load_extractor(name, device, like, file, grid)};
    if (file.empty()) continue;
    network.weights = images::sha256_of(file);
    if (score == Score::dinov2) network.mark = settings.evaluate.grid_mark();
    if (network.weights == images::published_checksum(name)) continue;
    network.mark += kOtherWeights;
    log::warn("{} is not the published file, so its scores get names such as {}", file.string(),
              network.name_for(score));
  }
  return networks;
}

void require_suited(std::string_view key, Score score, const data::Images& like) {
  const bool are_photos = like.are_pictures() && (like.channels() == 1 || like.channels() == 3);
  if (are_photos || !needs_weights(score)) return;
  throw InputError(
      "{0} has {1}, which is for grey or RGB pictures, but the data are {2} with {3} channel(s). "
      "Set {0}=frechet",
      key, name_of(score), like.are_pictures() ? "bytes" : "floats", like.channels());
}

}  // namespace shape::study
