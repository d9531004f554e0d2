#include "store/hdf5.hpp"
#include "store/measurements.hpp"

namespace shape::store {
namespace {

void cost_columns(const auto& column) {
  column("stage", &Cost::stage);
  column("device", &Cost::device);
  column("ranks", &Cost::ranks);
  column("device_hours", &Cost::device_hours);
}

void origin_columns(const auto& column) {
  column("started", &Cost::started);
  column("job", &Cost::job);
  column("restarts", &Cost::restarts);
  column("part", &Cost::part);
  column("hosts", &Cost::hosts);
  column("hardware", &Cost::hardware);
  column("version", [](auto& row) -> auto& { return row.software.version; });
  column("commit", [](auto& row) -> auto& { return row.software.commit; });
  column("libraries", [](auto& row) -> auto& { return row.software.libraries; });
}

}  // namespace

void write_costs(const std::filesystem::path& file, const Provenance& provenance,
                 const std::vector<Cost>& costs) {
  write_hdf5(file, provenance, [&](HighFive::Group& root) {
    cost_columns(ColumnWriter<Cost>{root, costs});
    origin_columns(ColumnWriter<Cost>{root, costs});
  });
}

std::vector<Cost> read_costs(const std::filesystem::path& file) {
  std::vector<Cost> costs;
  read_hdf5(file, [&](const HighFive::Group& root) {
    cost_columns(ColumnReader<Cost>{root, costs});
    if (root.exist("started")) origin_columns(ColumnReader<Cost>{root, costs});
  });
  return costs;
}

}  // namespace shape::store
