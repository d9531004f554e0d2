#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include "base/records.hpp"
#include "base/score.hpp"
#include "data/dataset.hpp"
#include "device/device.hpp"
#include "features/distances.hpp"
#include "features/extractor.hpp"

namespace shape::measure {

/// A network's tables of features for a set of images, by their place in its output.
class Features {
 public:
  explicit Features(NamedArrays tables = {}) : tables_(std::move(tables)) {}

  /// Copies in the rows from `first` on of a table that has `total` rows in all.
  void fill(size_t table, int64_t first, const at::Tensor& rows, int64_t total);

  at::Tensor table(size_t index) const;
  const NamedArrays& arrays() const { return tables_; }

 private:
  NamedArrays tables_;
};

/// The network that network_of() names. The random one must suit data `like` these; the others need
/// `weights`.
std::unique_ptr<features::Extractor> load_extractor(std::string_view network,
                                                    const device::Device& device,
                                                    const data::Images& like,
                                                    const std::filesystem::path& weights,
                                                    int dinov2_grid);

/// Scores generated images against real ones, by their features in one network.
class Comparison {
 public:
  Comparison(const Features& real, const Features& generated, c10::Device where)
      : real_(real), generated_(generated), where_(where) {}

  struct Result {
    double value;
    double deviation = NAN;
  };
  Result operator()(Score score);

 private:
  const Features& real_;
  const Features& generated_;
  c10::Device where_;
  std::optional<features::Coverage> coverage_;
};

}  // namespace shape::measure
