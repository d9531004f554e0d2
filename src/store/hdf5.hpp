#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <type_traits>
#include <vector>

#include <highfive/highfive.hpp>

#include "store/records.hpp"

// What all of a run's HDF5 files share. Only the store's own sources include this.
namespace shape::store {

/// Publishes a file with the format's version, the provenance and what `fill` adds.
void write_hdf5(const std::filesystem::path& path, const Provenance& provenance,
                const std::function<void(HighFive::Group&)>& fill);

/// Checks a file's version, hands it to `read`, and returns its provenance.
Provenance read_hdf5(const std::filesystem::path& path,
                     const std::function<void(const HighFive::Group&)>& read);

/// The same two for a file that belongs to a target.
void write_target(const std::filesystem::path& file, const TargetHeader& header,
                  const std::function<void(HighFive::Group&)>& fill);
TargetHeader read_target(const std::filesystem::path& file,
                         const std::function<void(const HighFive::Group&)>& read);

void write_arrays(HighFive::Group& root, const std::string& name, const NamedArrays& arrays);
NamedArrays read_arrays(const HighFive::Group& root, const std::string& name);

void put_optional(HighFive::Group& group, const std::string& name, std::optional<double> value);
std::optional<double> get_optional(const HighFive::Group& group, const std::string& name);

template <typename T>
T attribute(const HighFive::Group& group, const std::string& name) {
  return group.getAttribute(name).read<T>();
}

template <typename T>
std::vector<T> read_column(const HighFive::Group& group, const std::string& name) {
  const HighFive::DataSet set = group.getDataSet(name);
  // HighFive fails on an empty set of strings.
  return set.getElementCount() == 0 ? std::vector<T>() : set.read<std::vector<T>>();
}

// A table is a group with one data set for each column. It is described once, by a function that
// passes each column's name and field to either of these two.

template <typename Row>
struct ColumnWriter {
  HighFive::Group& group;
  const std::vector<Row>& rows;

  template <typename Field>
  void operator()(const std::string& name, Field field) const {
    std::vector<std::decay_t<std::invoke_result_t<Field, const Row&>>> column;
    column.reserve(rows.size());
    for (const Row& row : rows) column.push_back(std::invoke(field, row));
    group.createDataSet(name, column);
  }
};

template <typename Row>
struct ColumnReader {
  const HighFive::Group& group;
  std::vector<Row>& rows;

  template <typename Field>
  void operator()(const std::string& name, Field field) const {
    auto column = read_column<std::decay_t<std::invoke_result_t<Field, Row&>>>(group, name);
    if (rows.empty()) rows.resize(column.size());
    if (rows.size() != column.size()) throw HighFive::Exception(name + " has the wrong length");
    for (size_t i = 0; i < rows.size(); ++i) std::invoke(field, rows[i]) = std::move(column[i]);
  }
};

}  // namespace shape::store
