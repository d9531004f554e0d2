#include "base/files.hpp"
#include "base/log.hpp"
#include "base/pulse.hpp"
#include "base/stop.hpp"
#include "images/png.hpp"
#include "stages.hpp"
#include "study/drawing.hpp"
#include "study/share.hpp"

namespace shape::jobs {
namespace {

using study::Json;

constexpr int kMostParts = 256;

struct Stretch {
  int first;
  int count;
};

/// The images that no part holds yet, cut at multiples of `size`.
std::vector<Stretch> missing_stretches(const store::SampleFolder& folder, int total, int size) {
  std::vector<Stretch> missing;
  int next = 0;
  const auto fill_up_to = [&](int end) {
    while (next < end) {
      missing.push_back({next, std::min((next / size + 1) * size, end) - next});
      next += missing.back().count;
    }
  };
  for (const auto& [first, file] : folder.parts()) {
    fill_up_to(first);
    try {
      next += static_cast<int>(store::count_samples(file));
    } catch (const store::Damaged& damage) {
      log::warn("{}. Its images are drawn again", damage.what());
      remove(file);
    }
  }
  fill_up_to(total);
  return missing;
}

void draw_parts(study::Session& session, const Subject& subject) {
  const Settings& settings = session.settings();
  const store::SampleFolder folder = subject.samples(settings);
  const study::Blueprint blueprint(session, study::Size::target, subject.schedule);
  const sample::Model model = blueprint.model(
      study::load_weights(session, blueprint.layout(), subject.folder().model_file(), "ema"));
  const study::Drawing drawing(blueprint, model, blueprint.settings.sample, subject.seed);

  const int total = settings.sample.count;
  const int batches_a_part = (total - 1) / (drawing.batch() * kMostParts) + 1;
  std::vector<Stretch> missing;
  session.world().on_leader(
      [&] { missing = missing_stretches(folder, total, batches_a_part * drawing.batch()); });
  int64_t done = total;
  for (const Stretch& stretch : missing) done -= stretch.count;

  const auto keep = [&](size_t task, const Json& images) {
    session.before_write();
    store::write_samples(folder.part_file(missing[task].first),
                         study::header_of(session, subject, subject.steps), missing[task].count,
                         [&] { return study::to_images(images); });
    note_saved();
    return missing[task].count;
  };
  study::share_out(
      session, study::Threads::one_each,
      {.label = "sampling " + subject.name,
       .unit = "images",
       .done = done,
       .total = total,
       .count = missing.size(),
       .describe = [&](size_t task) { return Json{missing[task].first, missing[task].count}; },
       .work = [&](const Json& task) { return study::to_json(drawing(task[0], task[1])); },
       .collect = keep});
}

void join_parts(const study::Session& session, const Subject& subject) {
  const store::SampleFolder folder = subject.samples(session.settings());
  auto parts = folder.parts();
  session.before_write();
  remove(folder.evaluation_file());  // of earlier samples, if those were lost
  store::write_samples(folder.samples_file(), study::header_of(session, subject, subject.steps),
                       session.settings().sample.count, [&] {
                         pulse();
                         if (parts.empty())
                           throw Error("{} has lost a part", folder.path().string());
                         const auto file = parts.extract(parts.begin()).mapped();
                         return store::read_samples(file, 0, store::count_samples(file));
                       });
}

void tidy_and_show(const store::SampleFolder& folder, const SampleSettings& settings) {
  for (const auto& [first, file] : folder.parts()) remove(file);
  const std::string picture = images::encode_png_grid(
      store::read_samples(folder.samples_file(), 0, std::min(settings.preview, settings.count)));
  if (exists(folder.picture_file()) && read_file(folder.picture_file()) == picture) return;
  publish_bytes(folder.picture_file(), picture);
}

}  // namespace

void sample(study::Session& session, std::span<const Subject> subjects) {
  cluster::World& world = session.world();
  const Settings& settings = session.settings();
  for (const Subject& subject : subjects) {
    const store::SampleFolder folder = subject.samples(settings);
    const bool drawn = study::from_leader(world, [&] {
      subject.folder().present(folder);
      return exists(folder.samples_file());
    });
    if (!drawn) draw_parts(session, subject);
    world.on_leader([&] {
      if (!drawn) join_parts(session, subject);
      tidy_and_show(folder, settings.sample);
      subject.folder().present(folder);
    });
    log::info("{}: {} samples are {}in {}", subject.name, settings.sample.count,
              drawn ? "already " : "", (subject.path / "samples.h5").string());
  }
}

}  // namespace shape::jobs
