#include "study/scored_images.hpp"

#include "base/error.hpp"
#include "base/pulse.hpp"
#include "images/load.hpp"

namespace shape::study {
namespace {

images::ImageSet conform(images::ImageSet images, const data::Images& like, std::string_view what) {
  const auto shape = like.shape(1);
  if (images.height != shape[2] || images.width != shape[3]) {
    throw InputError(
        "{} are {} × {}, but the training images are {} × {}; data.resolution resizes both", what,
        images.width, images.height, shape[3], shape[2]);
  }
  if (images.floats == like.are_pictures()) {
    throw InputError("{} are {}, but the training images are not", what,
                     images.floats ? "floats" : "bytes");
  }
  const bool is_grey_among_colour = !images.floats && images.channels == 1 && like.channels() == 3;
  if (images.channels != like.channels() && !is_grey_among_colour) {
    const auto kind = [](int channels) {
      return channels == 1   ? "grey"
             : channels == 3 ? "in colour"
                             : fmt::format("of {} channels", channels);
    };
    throw InputError("{} are {}, but the training images are {}", what, kind(images.channels),
                     kind(like.channels()));
  }
  if (images.count < kFewestScoredImages) {
    throw InputError("{} number {}, but scores need {}", what, images.count, kFewestScoredImages);
  }
  return images.channels == like.channels() ? std::move(images) : images::to_colour(images);
}

}  // namespace

std::optional<images::ImageSet> load_test_images(const Settings& settings, const data::Images& like,
                                                 int threads) {
  const DataSettings& data = settings.data;
  const bool named = !data.test_path.empty();
  const images::LoadOptions options{
      named ? data.test_path : data.path,    settings.cache, data.resolution, data.limit, threads,
      named ? "data.test_path" : "data.path"};
  auto images = images::load_test(options);
  if (!images && named) images = images::load_whole(options);
  if (!images) return std::nullopt;
  return conform(std::move(*images), like, "the test images in " + options.path);
}

images::ImageSet load_outside_images(const std::string& path, const Settings& settings,
                                     const data::Images& like, int threads) {
  const Watched unwatched(std::nullopt);
  return conform(images::load_whole({path, settings.cache, settings.data.resolution, 0, threads,
                                     "evaluate.images"}),
                 like, "evaluate.images: the images in " + path);
}

}  // namespace shape::study
