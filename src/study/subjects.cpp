#include "study/subjects.hpp"

#include <ATen/ops/empty.h>

#include "study/share.hpp"

namespace shape::store {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Subject, name, schedule, seed, steps, listed_steps, path,
                                   is_borrowed)
}

namespace shape::study {

std::vector<Subject> wanted_targets(const Session& session) {
  return from_leader(session.world(), [&] {
    return plan::targets_of(session.run(), session.settings(), session.part());
  });
}

std::vector<Subject> candidates(const Session& session,
                                std::span<const search::Evaluation> trials) {
  return from_leader(session.world(), [&] {
    std::vector<Subject> subjects;
    for (const search::Evaluation& trial : trials) {
      subjects.push_back(session.run().candidate(trial.task, session.settings()));
    }
    return subjects;
  });
}

std::vector<Subject> candidates_of_part(const Session& session) {
  return from_leader(session.world(), [&] {
    const auto subject = plan::candidate_of(session.run(), session.settings(), *session.part());
    return subject ? std::vector{*subject} : std::vector<Subject>();
  });
}

at::Tensor load_weights(const Session& session, const nets::Layout& layout,
                        const std::filesystem::path& file, const std::string& group) {
  at::Tensor flat = at::empty({layout.size()}, at::kFloat);
  session.world().on_leader([&] { flat = layout.pack(store::read_weights(file, group)); });
  session.world().broadcast(std::span(static_cast<std::byte*>(flat.data_ptr()), flat.nbytes()));
  return flat;
}

store::TargetHeader header_of(const Session& session, const Subject& subject, int step) {
  return {session.provenance().of_method(subject.schedule), subject.schedule, step, subject.seed};
}

}  // namespace shape::study
