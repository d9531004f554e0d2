#include "store/hdf5.hpp"
#include "store/measurements.hpp"

namespace shape::store {
namespace fs = std::filesystem;
using HighFive::Group;
namespace {

void score_columns(const auto& column) {
  column("name", &Measured::name);
  column("reference", &Measured::reference);
  column("value", &Measured::value);
  column("deviation", &Measured::deviation);
  column("sample_count", &Measured::sample_count);
  column("reference_count", &Measured::reference_count);
  column("reference_fingerprint", &Measured::reference_fingerprint);
  column("weights", &Measured::weights);
}

void candidate_columns(const auto& column) {
  column("trial", &Candidate::trial);
  column("schedule", &Candidate::schedule);
  column("proxy_score", &Candidate::proxy_score);
  column("target_score", &Candidate::target_score);
  column("kappa", &Candidate::kappa);
  column("common_kappa", &Candidate::common_kappa);
}

}  // namespace

const Measured& Evaluation::against_training(Score score) const {
  for (const Measured& row : scores) {
    if (row.is(score, "train")) return row;
  }
  throw Error("{} was not measured", name_of(score));
}

void write_evaluation(const fs::path& file, const Evaluation& evaluation) {
  write_target(file, evaluation.header, [&](Group& root) {
    root.createAttribute("source", evaluation.source);
    root.createAttribute("source_fingerprint", evaluation.source_fingerprint);
    score_columns(ColumnWriter<Measured>{root, evaluation.scores});
    for (const Measured& score : evaluation.scores) {
      root.createAttribute(score.name + '_' + score.reference, score.value);
    }
  });
}

Evaluation read_evaluation(const fs::path& file) {
  Evaluation evaluation;
  evaluation.header = read_target(file, [&](const Group& root) {
    evaluation.source = attribute<std::string>(root, "source");
    evaluation.source_fingerprint = attribute<std::string>(root, "source_fingerprint");
    score_columns(ColumnReader<Measured>{root, evaluation.scores});
  });
  return evaluation;
}

std::vector<std::pair<std::string, stats::Correlation>> Transfer::correlations() const {
  const auto with = [&](double Candidate::* figure) {
    std::vector<double> figures;
    std::vector<double> scores;
    for (const Candidate& candidate : candidates) {
      figures.push_back(candidate.*figure);
      scores.push_back(candidate.target_score);
    }
    return stats::spearman(figures, scores);
  };
  return {{"proxy_score", with(&Candidate::proxy_score)},
          {"kappa", with(&Candidate::kappa)},
          {"common_kappa", with(&Candidate::common_kappa)}};
}

void write_transfer(const fs::path& file, const Transfer& transfer) {
  write_hdf5(file, transfer.provenance, [&](Group& root) {
    root.createAttribute("score", transfer.score);
    candidate_columns(ColumnWriter<Candidate>{root, transfer.candidates});
    for (const auto& [name, correlation] : transfer.correlations()) {
      HighFive::DataSet column = root.getDataSet(name);
      column.createAttribute("rho", correlation.rho);
      column.createAttribute("rho_low", correlation.low);
      column.createAttribute("rho_high", correlation.high);
    }
  });
}

Transfer read_transfer(const fs::path& file) {
  Transfer transfer;
  transfer.provenance = read_hdf5(file, [&](const Group& root) {
    transfer.score = attribute<std::string>(root, "score");
    candidate_columns(ColumnReader<Candidate>{root, transfer.candidates});
  });
  return transfer;
}

void write_features(const fs::path& file, const NamedArrays& tables) {
  write_hdf5(file, {}, [&](Group& root) { write_arrays(root, "features", tables); });
}

NamedArrays read_features(const fs::path& file) {
  NamedArrays tables;
  read_hdf5(file, [&](const Group& root) { tables = read_arrays(root, "features"); });
  return tables;
}

}  // namespace shape::store
