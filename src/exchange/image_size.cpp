#include "exchange/image_size.hpp"

#include "images/load.hpp"
#include "store/measurements.hpp"

namespace shape::exchange {
namespace fs = std::filesystem;

ImageSize image_size(const Settings& settings) {
  if (const int side = settings.data.resolution; side > 0) return {side, side};
  try {
    const auto images = images::load({settings.data.path, settings.cache, 0, /*limit=*/1});
    return {images.height, images.width};
  } catch (const InputError& cause) {
    throw InputError("the size of the run's images is needed, but {}", cause.what());
  }
}

ImageSize image_size(const store::TargetFolder& folder, const Settings& settings) {
  if (const fs::path imported = folder.path() / kUNetConfig; exists(imported)) {
    return read_unet(imported).size;
  }
  for (const fs::path& file : fs::recursive_directory_iterator(folder.path())) {
    if (file.filename() != "samples.h5") continue;
    const images::ImageSet first = store::read_samples(file, 0, 1);
    return {first.height, first.width};
  }
  return image_size(settings);
}

}  // namespace shape::exchange
