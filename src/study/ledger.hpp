#pragma once

#include "base/progress.hpp"
#include "store/lease.hpp"
#include "store/measurements.hpp"

namespace shape::study {

/// Keeps a stage's row of costs.h5. A stage that stores nothing did no work, and gets no row.
class Ledger {
 public:
  Ledger(std::filesystem::path file, const store::Lease& lease, const store::Provenance& provenance,
         store::Cost job, std::string stage, Stopwatch since_start);
  Ledger(const Ledger&) = delete;
  Ledger& operator=(const Ledger&) = delete;
  ~Ledger();

  /// The row is saved along with results, so that a killed job's time counts too.
  void note_write();

 private:
  void save();

  std::filesystem::path file_;
  const store::Lease& lease_;
  const store::Provenance& provenance_;
  std::vector<store::Cost> costs_;
  Stopwatch since_start_;
  std::optional<Stopwatch> since_saved_;
};

}  // namespace shape::study
