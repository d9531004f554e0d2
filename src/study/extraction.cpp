#include "study/extraction.hpp"

#include <ATen/ops/from_blob.h>

#include "base/log.hpp"
#include "base/stop.hpp"
#include "study/share.hpp"

namespace shape {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Array, shape, values)
}

namespace shape::study {
namespace {

/// About a second's work, in a message that MPI can count the bytes of.
int64_t images_in_a_task(const Session& session, const Network& network, const Pictures& pictures) {
  constexpr int64_t kMostBytes = 256 << 20;
  const bool is_slow = session.placement().device.where.is_cpu() && network.name != kRandomNetwork;
  const int64_t bytes = session.world().leads() ? pictures.read(0, 1).image_bytes() : 1;
  return std::clamp<int64_t>(kMostBytes / bytes, 1, is_slow ? 8 : 512);
}

Json extract(const Network& network, const Json& task) {
  throw_if_stopped();
  Json tables = Json::array();
  for (const at::Tensor& table : (*network.extractor)(data::whole(to_images(task)).pixels)) {
    const at::Tensor dense = table.contiguous();
    const auto* bytes = static_cast<const uint8_t*>(dense.const_data_ptr());
    tables.push_back(Json::binary({bytes, bytes + dense.nbytes()}));
  }
  return tables;
}

}  // namespace

Pictures Pictures::of(std::string label, const data::Images& images) {
  return {std::move(label), images.count(),
          [images](int64_t first, int64_t count) { return images.pictures(first, count); }};
}

Reference Reference::validation(const data::Dataset& dataset) {
  const data::Images& images = dataset.validation;
  return {"validation", images, images::fingerprint(images.pictures(0, images.count()))};
}

measure::Features extract_features(const Session& session, const Network& network,
                                   const Pictures& pictures) {
  const int64_t size = images_in_a_task(session, network, pictures);
  const auto rows_of = [&](size_t task) {
    return std::min<int64_t>(size, pictures.count - task * size);
  };
  measure::Features features;
  const auto collect = [&](size_t task, const Json& tables) {
    for (size_t i = 0; i < tables.size(); ++i) {
      const Json::binary_t& bytes = tables[i].get_binary();
      const at::Tensor values =
          at::from_blob(const_cast<uint8_t*>(bytes.data()), std::ssize(bytes), at::kByte);
      features.fill(i, task * size, values.view(at::kFloat).view({rows_of(task), -1}),
                    pictures.count);
    }
    return rows_of(task);
  };
  share_out(
      session, Threads::one_each,
      {.label = fmt::format("{} features of {}", network.name, pictures.label),
       .unit = "images",
       .total = pictures.count,
       .count = static_cast<size_t>((pictures.count + size - 1) / size),
       .describe = [&](size_t task) { return to_json(pictures.read(task * size, rows_of(task))); },
       .work = [&](const Json& task) { return extract(network, task); },
       .collect = collect});
  return features;
}

measure::Features reference_features(const Session& session, const Network& network,
                                     const Reference& reference) {
  const Pictures pictures = Pictures::of("the " + reference.name + " images", reference.images);
  if (network.name == kRandomNetwork) return extract_features(session, network, pictures);

  const std::filesystem::path file =
      std::filesystem::path(session.settings().cache) / "features" /
      fmt::format("{}{}-{:.16}-{:.32}.h5", network.name, network.mark, network.weights,
                  reference.fingerprint);
  measure::Features features;
  const bool cached = from_leader(session.world(), [&] {
    try {
      if (exists(file)) features = measure::Features(store::read_features(file));
    } catch (const store::Damaged& damage) {
      log::warn("{}. It is computed again", damage.what());
    }
    return !features.arrays().empty();
  });
  if (cached) return features;

  features = extract_features(session, network, pictures);
  session.world().on_leader([&] {
    try {
      store::write_features(file, features.arrays());
      note_saved();
    } catch (const std::exception& error) {
      log::warn("the features were not cached: {}", error.what());
    }
  });
  return features;
}

measure::Features on_every_rank(const Session& session, const measure::Features& features) {
  return measure::Features(from_leader(session.world(), [&] { return features.arrays(); }));
}

}  // namespace shape::study
