#include "study/judge.hpp"

#include <fmt/ranges.h>

#include "base/log.hpp"
#include "base/stop.hpp"
#include "study/share.hpp"

namespace shape::study {

Judge::Judge(Session& session) : session_(session) {
  const data::Dataset& dataset = session.dataset();
  references_.push_back({"train", dataset.all(), session.provenance().data});
  const auto& test = session.test_images();
  references_.push_back(test ? Reference{"test", test->images, test->fingerprint}
                             : Reference::validation(dataset));
}

void Judge::score(const std::filesystem::path& file, store::Evaluation evaluation,
                  const Pictures& pictures) {
  session_.world().on_leader([&] {
    if (!exists(file)) return;
    store::Evaluation stored = store::read_evaluation(file);
    if (stored.source_fingerprint != evaluation.source_fingerprint) return;
    evaluation.scores = stored.scores;
  });
  for (const auto& [name, network] : session_.networks()) {
    const auto is_scored = [&] {
      return std::ranges::all_of(references_, [&](const Reference& reference) {
        return lacking(evaluation, network, reference).empty();
      });
    };
    if (from_leader(session_.world(), is_scored)) continue;

    const std::vector<measure::Features>& real = real_features(network);
    const measure::Features generated = extract_features(session_, network, pictures);
    session_.world().on_leader([&] {
      for (size_t i = 0; i < references_.size(); ++i) {
        add_scores(evaluation, network, references_[i], pictures.count,
                   {real[i], generated, session_.placement().device.where});
      }
      session_.before_write();
      store::write_evaluation(file, evaluation);
      note_saved();
    });
  }
  if (session_.world().leads()) announce(evaluation, pictures.label);
}

std::vector<Score> Judge::lacking(const store::Evaluation& evaluation, const Network& network,
                                  const Reference& reference) const {
  std::vector<Score> scores;
  for (const Score score : session_.settings().evaluate.wanted()) {
    const auto is_current = [&](const store::Measured& row) {
      return row.name == network.name_for(score) && row.reference == reference.name &&
             row.weights == network.weights && row.reference_fingerprint == reference.fingerprint;
    };
    if (network_of(score) == network.name && std::ranges::none_of(evaluation.scores, is_current)) {
      scores.push_back(score);
    }
  }
  return scores;
}

const std::vector<measure::Features>& Judge::real_features(const Network& network) {
  std::vector<measure::Features>& features = real_[network.name];
  while (features.size() < references_.size()) {
    features.push_back(reference_features(session_, network, references_[features.size()]));
  }
  return features;
}

void Judge::add_scores(store::Evaluation& evaluation, const Network& network,
                       const Reference& reference, int64_t count,
                       measure::Comparison comparison) const {
  for (const Score score : lacking(evaluation, network, reference)) {
    const auto [value, deviation] = comparison(score);
    std::erase_if(evaluation.scores,
                  [&](const auto& row) { return row.is(score, reference.name); });
    evaluation.scores.push_back({network.name_for(score), reference.name, value, deviation, count,
                                 reference.images.count(), reference.fingerprint, network.weights});
  }
}

void Judge::announce(const store::Evaluation& evaluation, std::string_view label) const {
  std::vector<std::string> parts;
  for (const Score score : session_.settings().evaluate.wanted()) {
    const store::Measured& row = evaluation.against_training(score);
    parts.push_back(fmt::format("{} {:.4g}", row.name, row.value));
  }
  log::info("{}: {}", label, fmt::join(parts, ", "));
}

}  // namespace shape::study
