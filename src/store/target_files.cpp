#include "process/method.hpp"
#include "store/hdf5.hpp"

namespace shape::store {
namespace fs = std::filesystem;
using HighFive::Group;
namespace {

void curve_columns(const auto& column) {
  column("loss", &StepRecord::loss);
  column("gradient_norm", &StepRecord::gradient_norm);
}

void counter_fields(auto& counters, const auto& field) {
  field("updates", counters.updates);
  field("loss_scale", counters.loss_scale);
  field("steps_at_scale", counters.steps_at_scale);
  field("failures", counters.failures);
}

void validation_columns(const auto& column) {
  column("step", &Validation::step);
  column("denoising", &Validation::denoising);
}

void write_curves(Group& root, const auto& record) {
  curve_columns(ColumnWriter<StepRecord>{root, record.curve});
  if (record.validations.empty()) return;
  Group group = root.createGroup("validation");
  validation_columns(ColumnWriter<Validation>{group, record.validations});
}

void read_curves(const Group& root, auto& record) {
  curve_columns(ColumnReader<StepRecord>{root, record.curve});
  if (!root.exist("validation")) return;
  validation_columns(ColumnReader<Validation>{root.getGroup("validation"), record.validations});
}

void fill_model(Group& root, const Model& model) {
  const process::Ladder ladder =
      process::make_method(model.header.schedule, model.header.provenance.settings).ladder;
  root.createDataSet("betas", std::vector(ladder.betas().begin(), ladder.betas().end()));
  write_arrays(root, "weights", model.weights);
  write_arrays(root, "ema", model.ema);
  if (!model.units.empty()) write_arrays(root, "units", model.units);
}

}  // namespace

void write_model(const fs::path& file, const Model& model) {
  write_target(file, model.header, [&](Group& root) { fill_model(root, model); });
}

void write_checkpoint(const fs::path& file, const Checkpoint& checkpoint) {
  write_target(file, checkpoint.header, [&](Group& root) {
    fill_model(root, checkpoint);
    write_arrays(root, "first_moment", checkpoint.first_moment);
    write_arrays(root, "second_moment", checkpoint.second_moment);
    counter_fields(checkpoint.counters,
                   [&](const char* name, auto value) { root.createAttribute(name, value); });
    if (!checkpoint.level_errors.empty())
      root.createDataSet("level_errors", checkpoint.level_errors);
    write_curves(root, checkpoint);
    put_optional(root, "seconds", checkpoint.seconds);
  });
}

void write_metrics(const fs::path& file, const Metrics& metrics) {
  write_target(file, metrics.header, [&](Group& root) {
    write_curves(root, metrics);
    put_optional(root, "seconds_left", metrics.seconds_left);
    put_optional(root, "validation_loss", metrics.validation_loss);
    put_optional(root, "denoising_error", metrics.denoising_error);
  });
}

TargetHeader read_header(const fs::path& file) {
  return read_target(file, [](const Group&) {});
}

NamedArrays read_weights(const fs::path& file, const std::string& group) {
  NamedArrays weights;
  read_hdf5(file, [&](const Group& root) { weights = read_arrays(root, group); });
  return weights;
}

Checkpoint read_checkpoint(const fs::path& file) {
  Checkpoint checkpoint;
  checkpoint.header = read_target(file, [&](const Group& root) {
    checkpoint.weights = read_arrays(root, "weights");
    checkpoint.ema = read_arrays(root, "ema");
    checkpoint.first_moment = read_arrays(root, "first_moment");
    checkpoint.second_moment = read_arrays(root, "second_moment");
    counter_fields(checkpoint.counters,
                   [&](const char* name, auto& value) { root.getAttribute(name).read(value); });
    if (root.exist("level_errors"))
      checkpoint.level_errors = read_column<float>(root, "level_errors");
    read_curves(root, checkpoint);
    checkpoint.seconds = get_optional(root, "seconds");
  });
  checkpoint.counters.step = checkpoint.header.step;
  return checkpoint;
}

Metrics read_metrics(const fs::path& file) {
  Metrics metrics;
  metrics.header = read_target(file, [&](const Group& root) {
    read_curves(root, metrics);
    metrics.seconds_left = get_optional(root, "seconds_left");
    metrics.validation_loss = get_optional(root, "validation_loss");
    metrics.denoising_error = get_optional(root, "denoising_error");
  });
  return metrics;
}

}  // namespace shape::store
