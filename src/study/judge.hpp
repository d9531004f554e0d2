#pragma once

#include "study/extraction.hpp"

namespace shape::study {

/// Scores sets of images against the training images and the held-out ones. All ranks make each
/// call.
class Judge {
 public:
  explicit Judge(Session& session);

  /// Adds to `file` the scores that it lacks. Only rank 0's `evaluation` and `pictures` count.
  void score(const std::filesystem::path& file, store::Evaluation evaluation,
             const Pictures& pictures);

 private:
  std::vector<Score> lacking(const store::Evaluation& evaluation, const Network& network,
                             const Reference& reference) const;
  const std::vector<measure::Features>& real_features(const Network& network);
  void add_scores(store::Evaluation& evaluation, const Network& network, const Reference& reference,
                  int64_t count, measure::Comparison comparison) const;
  void announce(const store::Evaluation& evaluation, std::string_view label) const;

  Session& session_;
  std::vector<Reference> references_;
  std::map<std::string, std::vector<measure::Features>> real_;
};

}  // namespace shape::study
