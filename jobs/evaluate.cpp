#include "stages.hpp"
#include "study/judge.hpp"
#include "study/scored_images.hpp"
#include "study/share.hpp"

namespace shape::jobs {

void evaluate(study::Session& session, std::span<const Subject> subjects,
              std::span<const std::string> outside) {
  cluster::World& world = session.world();
  const Settings& settings = session.settings();
  study::Judge judge(session);

  for (const Subject& subject : subjects) {
    const store::SampleFolder folder = subject.samples(settings);
    const auto is_sampled = [&] { return subject.is_trained() && exists(folder.samples_file()); };
    if (!study::from_leader(world, is_sampled)) continue;
    judge.score(folder.evaluation_file(), {study::header_of(session, subject, subject.steps)},
                {subject.name, settings.sample.count,
                 std::bind_front(store::read_samples, folder.samples_file())});
    world.on_leader([&] { subject.folder().present(folder); });
  }

  for (const std::string& path : outside) {
    store::Evaluation evaluation{.header = {session.provenance()}, .source = path};
    study::Pictures pictures;
    const data::Images& like = session.dataset().training;
    world.on_leader([&] {
      images::ImageSet images = study::load_outside_images(path, settings, like, session.threads());
      evaluation.source_fingerprint = images::fingerprint(images);
      pictures = study::Pictures::of(path, data::whole(std::move(images)));
    });
    judge.score(session.run().outside_evaluation_file(path), evaluation, pictures);
  }
}

}  // namespace shape::jobs
