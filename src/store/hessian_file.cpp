#include <algorithm>

#include "stats/summary.hpp"
#include "store/hdf5.hpp"
#include "store/measurements.hpp"

namespace shape::store {
using HighFive::Group;
namespace {

constexpr Figure kFigures[] = {
    {"largest", [](const Spectrum& s) { return std::abs(s.eigenvalues.front()); }},
    {"largest_over_loss", [](const Spectrum& s) { return std::abs(s.eigenvalues[0]) / s.loss; }},
    {"kappa", [](const Spectrum& s) { return s.kappa(); }},
    {"gap",
     [](const Spectrum& s) { return std::abs(s.eigenvalues[0]) - std::abs(s.eigenvalues.back()); }},
    {"rate", [](const Spectrum& s) { return (s.kappa() - 1) / (s.kappa() + 1); }},
    {"loss", [](const Spectrum& s) { return s.loss; }},
    {"trace", [](const Spectrum& s) { return s.bulk.trace; }},
    {"trace_error", [](const Spectrum& s) { return s.bulk.trace_error; }},
    {"negative_share", [](const Spectrum& s) { return s.bulk.negative_share; }},
    {"negative_share_error", [](const Spectrum& s) { return s.bulk.negative_share_error; }},
    {"negative_share_low", [](const Spectrum& s) { return s.bulk.negative_share_low; }},
    {"negative_share_high", [](const Spectrum& s) { return s.bulk.negative_share_high; }},
};

void solver_columns(const auto& column) {
  column("batch", &Spectrum::batch);
  column("eigenvalues", &Spectrum::eigenvalues);
  column("residuals", &Spectrum::residuals);
  column("products", &Spectrum::products);
  column("converged", &Spectrum::converged);
}

void write_spectra(Group group, const std::vector<Spectrum>& spectra) {
  if (spectra.empty()) return;
  solver_columns(ColumnWriter<Spectrum>{group, spectra});
  for (const Figure& figure : kFigures) {
    const std::vector<double> values = figure.of_each(spectra);
    const stats::Summary summary = stats::summarise(values);
    HighFive::DataSet column = group.createDataSet(figure.name, values);
    column.createAttribute("mean", summary.mean);
    column.createAttribute("deviation", summary.deviation);
  }
}

std::vector<Spectrum> read_spectra(const Group& group) {
  std::vector<Spectrum> spectra;
  if (!group.exist("batch")) return spectra;
  const ColumnReader<Spectrum> column{group, spectra};
  solver_columns(column);
  column("loss", &Spectrum::loss);
  const auto bulk = [&](const char* name, double Bulk::* field) {
    column(name, [field](Spectrum& row) -> double& { return row.bulk.*field; });
  };
  bulk("trace", &Bulk::trace);
  bulk("trace_error", &Bulk::trace_error);
  bulk("negative_share", &Bulk::negative_share);
  bulk("negative_share_error", &Bulk::negative_share_error);
  bulk("negative_share_low", &Bulk::negative_share_low);
  bulk("negative_share_high", &Bulk::negative_share_high);
  return spectra;
}

}  // namespace

int Curvature::unconverged() const {
  return static_cast<int>(std::ranges::count(own, 0, &Spectrum::converged) +
                          std::ranges::count(common, 0, &Spectrum::converged));
}

std::vector<double> Figure::of_each(std::span<const Spectrum> spectra) const {
  std::vector<double> values(spectra.size());
  std::ranges::transform(spectra, values.begin(), of);
  return values;
}

std::span<const Figure> spectrum_figures() { return kFigures; }

double mean_kappa(std::span<const Spectrum> spectra) {
  double total = 0;
  for (const Spectrum& spectrum : spectra) total += spectrum.kappa();
  return total / spectra.size();
}

void write_curvature(const std::filesystem::path& file, const Curvature& curvature) {
  write_target(file, curvature.header, [&](Group& root) {
    write_spectra(root, curvature.own);
    write_spectra(root.createGroup("common"), curvature.common);
  });
}

Curvature read_curvature(const std::filesystem::path& file) {
  Curvature curvature;
  curvature.header = read_target(file, [&](const Group& root) {
    curvature.own = read_spectra(root);
    curvature.common = read_spectra(root.getGroup("common"));
  });
  return curvature;
}

}  // namespace shape::store
