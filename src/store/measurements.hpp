#pragma once

#include <functional>

#include "images/image_set.hpp"
#include "stats/correlation.hpp"
#include "store/records.hpp"

// The files that say how good a trained model is, as docs/format.md gives them.
namespace shape::store {

/// Writes `count` images, which `next` gives a stretch at a time; so they are never all in memory.
void write_samples(const std::filesystem::path& file, const TargetHeader& header, int64_t count,
                   const std::function<images::ImageSet()>& next);
int64_t count_samples(const std::filesystem::path& file);
images::ImageSet read_samples(const std::filesystem::path& file, int64_t first, int64_t count);

/// One score of some samples against one set of real images.
struct Measured {
  std::string name;  ///< the score's, marked if its network's weights are not the published ones
  std::string reference;  ///< `train`, `test` or `validation`
  double value = NAN;
  double deviation = NAN;  ///< KID's, over its subsets
  int64_t sample_count = 0;
  int64_t reference_count = 0;
  std::string reference_fingerprint;
  std::string weights;  ///< their SHA-256

  bool is(Score score, std::string_view against) const {
    return name.substr(0, name.find('_')) == name_of(score) && reference == against;
  }
};

struct Evaluation {
  TargetHeader header;
  std::string source;  ///< for images made elsewhere: their path and their fingerprint
  std::string source_fingerprint;
  std::vector<Measured> scores;

  /// Throws if it was not measured.
  const Measured& against_training(Score score) const;
};

void write_evaluation(const std::filesystem::path& file, const Evaluation& evaluation);
Evaluation read_evaluation(const std::filesystem::path& file);

/// The Hessian's spectra at one step, in the order of their batches.
struct Curvature {
  TargetHeader header;
  std::vector<Spectrum> own;     ///< of the loss that the model was trained on
  std::vector<Spectrum> common;  ///< of the loss that is the same for all schedules

  int unconverged() const;
  bool is_whole() const {
    const int batches = header.provenance.settings.hessian.batches;
    return std::ssize(own) == batches && std::ssize(common) == batches;
  }
};

/// A number that sums a spectrum up.
struct Figure {
  const char* name;
  double (*of)(const Spectrum&);

  std::vector<double> of_each(std::span<const Spectrum> spectra) const;
};
std::span<const Figure> spectrum_figures();
double mean_kappa(std::span<const Spectrum> spectra);

void write_curvature(const std::filesystem::path& file, const Curvature& curvature);
Curvature read_curvature(const std::filesystem::path& file);

/// A trial of the search, trained again at target size.
struct Candidate {
  int trial = 0;
  std::string schedule;
  double proxy_score = NAN;
  double target_score = INFINITY;  ///< lower is better; infinite if training diverged
  double kappa = NAN;
  double common_kappa = NAN;
};

struct Transfer {
  Provenance provenance;
  std::string score;  ///< the name of the target's
  std::vector<Candidate> candidates;

  /// Of the target's score with each of the other three numbers, by their names.
  std::vector<std::pair<std::string, stats::Correlation>> correlations() const;
};

void write_transfer(const std::filesystem::path& file, const Transfer& transfer);
Transfer read_transfer(const std::filesystem::path& file);

struct Software {
  std::string version;
  std::string commit;  ///< empty for a build outside a Git checkout
  std::string libraries;
};

/// One job's work on one stage. Of 0.2.0's, only the first four fields are known.
struct Cost {
  std::string stage;
  std::string device;
  int ranks = 0;
  double device_hours = 0;
  std::string started;  ///< in UTC, as ISO 8601
  std::string job;      ///< SLURM's id, if it has one
  int restarts = 0;     ///< of that job, before this
  std::string part;
  std::string hosts;
  std::string hardware;
  Software software;
};

void write_costs(const std::filesystem::path& file, const Provenance& provenance,
                 const std::vector<Cost>& costs);
std::vector<Cost> read_costs(const std::filesystem::path& file);

/// A cache's tables of features, which belong to no run.
void write_features(const std::filesystem::path& file, const NamedArrays& tables);
NamedArrays read_features(const std::filesystem::path& file);

}  // namespace shape::store
