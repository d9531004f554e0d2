#include "experiment/columns.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "base/betas.hpp"
#include "base/spec.hpp"
#include "experiment/rows.hpp"
#include "process/schedule.hpp"

namespace shape::experiment {
namespace {

using report::Model;

constexpr std::string_view kGainOver = "gain:";
/// Adam with clipping rarely overflows. A rate that is too high leaves a poor model instead.
constexpr double kWorstStableError = 1.5;

/// Where a cell lies.
struct Place {
  const std::string& column;
  const Row& row;
  std::span<const Row> all;

  const Settings& settings() const { return row.variant->settings; }
  Score first_score() const { return settings().evaluate.wanted().front(); }
};

/// The mean and deviation of those values that are known.
stats::Summary over(const auto& items, const auto& value_of) {
  std::vector<double> values;
  for (const auto& item : items) {
    if (const double value = std::invoke(value_of, item); !std::isnan(value))
      values.push_back(value);
  }
  return values.empty() ? stats::Summary{} : stats::summarise(values);
}

double value_of(const Model& model, Score score, std::string_view reference = "train") {
  const store::Measured* measured = find_score(model.scores, score, reference);
  return measured ? measured->value : NAN;
}

/// It says if the network was not the published one.
std::string name_in(const Place& at, Score score) {
  for (const Row& row : at.all) {
    if (row.variant->settings.evaluate.dinov2_grid != at.settings().evaluate.dinov2_grid) continue;
    for (const Model& model : row.models) {
      if (const store::Measured* measured = find_score(model.scores, score)) return measured->name;
    }
  }
  return std::string(name_of(score)) +
         (score == Score::dinov2 ? at.settings().evaluate.grid_mark() : "");
}

Cells scores(const Place& at) {
  Cells cells;
  for (const Score score : at.settings().evaluate.wanted()) {
    cells.emplace_back(name_in(at, score), over(at.row.models, [&](const Model& model) {
                         return value_of(model, score);
                       }));
  }
  return cells;
}

Cells test_score(const Place& at) {
  const Score score = at.first_score();
  for (const char* reference : {"test", "validation"}) {
    const stats::Summary summary =
        over(at.row.models, [&](const Model& model) { return value_of(model, score, reference); });
    if (summary.count > 0) return {{fmt::format("{} {}", reference, name_in(at, score)), summary}};
  }
  return {};
}

Cells seeds(const Place& at) {
  Cells cells;
  for (const Model& model : at.row.models) {
    cells.emplace_back(fmt::format("seed {}", model.subject.seed),
                       value_of(model, at.first_score()));
  }
  return cells;
}

/// Seed by seed, over the method that the column names, or else the variant's first.
Cells gain(const Place& at) {
  const std::string named = at.column.substr(std::min(kGainOver.size(), at.column.size()));
  const std::string folder = at.row.variant->run.target(named, 0).name();
  const Row& baseline = *std::ranges::find_if(at.all, [&](const Row& row) {
    return row.variant == at.row.variant && (named.empty() || row.method == folder);
  });
  const Score score = at.first_score();
  const auto percent = [&](const Model& model) -> double {
    for (const Model& other : baseline.models) {
      if (&other == &model || other.subject.seed != model.subject.seed) continue;
      return 100 *
             (1 - as_cost(score, value_of(model, score)) / as_cost(score, value_of(other, score)));
    }
    return NAN;
  };
  return {{named.empty() ? "gain %" : fmt::format("gain % over {}", named),
           over(at.row.models, percent)}};
}

stats::Summary denoising_error(const Row& row) {
  return over(row.models, [](const Model& model) {
    return model.is_trained ? model.metrics.denoising_error.value_or(NAN) : NAN;
  });
}

Cells denoising(const Place& at) { return {{at.column, denoising_error(at.row)}}; }

Cells gradient(const Place& at) {
  using stats::GradientSpread;
  return {{"gradient deviation", over(at.row.gradients, &GradientSpread::deviation)},
          {"gradient peak", over(at.row.gradients, &GradientSpread::peak)}};
}

Cells stable(const Place& at) {
  if (at.row.diverged > 0) return {{at.column, "no"}};
  if (!at.row.is_finished) return {{at.column, "-"}};
  const double error = denoising_error(at.row).mean;
  const auto is_far_better = [&](const Row& other) {
    return other.method == at.row.method && kWorstStableError * denoising_error(other).mean < error;
  };
  return {{at.column, std::ranges::any_of(at.all, is_far_better) ? "no" : "yes"}};
}

Cells r2(const Place& at) {
  const std::string& spec = at.row.models.front().subject.schedule;
  if (spec.empty()) return {{at.column, double(NAN)}};
  const process::Ladder ladder = process::make_ladder(schedule_of(spec), at.settings().timesteps,
                                                      at.row.variant->run.settings().data.spectrum);
  return {{at.column, process::fit_log_snr(ladder).r2}};
}

Cells proxy_score(const Place& at) {
  return {{fmt::format("proxy {}", at.settings().search.score_name()),
           at.row.standing.value_or(search::Standing{}).mean}};
}

Cells rho(const Place& at) {
  const stats::Correlation found = at.row.transfer.value_or(stats::Correlation{});
  return {{"rho", found.rho}, {"rho low", found.low}, {"rho high", found.high}};
}

/// Over the batches and seeds, at the first step that was analysed.
Cells spectrum_figure(const Place& at) {
  const store::Figure& figure =
      *std::ranges::find(store::spectrum_figures(), at.column, &store::Figure::name);
  std::vector<Spectrum> spectra;
  for (const Model& model : at.row.models) {
    if (model.curvatures.empty()) continue;
    std::ranges::copy(model.curvatures.begin()->second.own, std::back_inserter(spectra));
  }
  return {{at.column, over(spectra, figure.of)}};
}

Cells setting(const Place& at) {
  const std::string& spec = at.row.models.front().subject.schedule;
  Settings settings = with_method(at.settings(), spec.empty() ? at.row.method : spec);
  const Schema schema = declare(settings);
  const Setting& found = *std::ranges::find(schema, at.column, &Setting::key);
  if (int* const* whole = std::get_if<int*>(&found.field)) return {{at.column, **whole}};
  if (double* const* real = std::get_if<double*>(&found.field)) return {{at.column, **real}};
  const std::string text = found.value();
  return {{at.column, text.starts_with('"') ? text.substr(1, text.size() - 2) : text}};
}

enum class Need { nothing, search, training, scores, hessian, transfer };

struct Column {
  std::string name;
  Need need;
  Cells (*cells)(const Place&);
};

const std::vector<Column>& known_columns() {
  static const std::vector<Column> all = [] {
    std::vector<Column> columns = {
        {"scores", Need::scores, scores},
        {"test_score", Need::scores, test_score},
        {"seeds", Need::scores, seeds},
        {"gain", Need::scores, gain},
        {"denoising", Need::training, denoising},
        {"gradient", Need::training, gradient},
        {"stable", Need::training, stable},
        {"r2", Need::nothing, r2},
        {"proxy_score", Need::search, proxy_score},
        {"rho", Need::transfer, rho},
    };
    for (const store::Figure& figure : store::spectrum_figures()) {
      columns.push_back({figure.name, Need::hessian, spectrum_figure});
    }
    Settings any;
    for (const Setting& one : declare(any)) columns.push_back({one.key, Need::nothing, setting});
    return columns;
  }();
  return all;
}

const Column& find_column(const std::string& name, std::string_view source = "") {
  const std::vector<Column>& all = known_columns();
  const auto found =
      std::ranges::find(all, name.starts_with(kGainOver) ? "gain" : name, &Column::name);
  if (found != all.end()) return *found;
  std::vector<std::string> names(all.size());
  std::ranges::transform(all, names.begin(), &Column::name);
  const bool is_score = std::ranges::count(kScoreNames, name) > 0;
  throw InputError("{}: unknown column '{:.100}'; {}", source, name,
                   is_score
                       ? "'scores' shows each of evaluate.scores"
                       : fmt::format("the nearest is '{}'", nearest(name.substr(0, 100), names)));
}

void require_baseline(const std::string& column, const Settings& settings) {
  if (!column.starts_with(kGainOver)) return;
  const std::string named = column.substr(kGainOver.size());
  if (std::ranges::count(settings.target_schedules, named, short_name) > 0) return;
  throw InputError("the column {} needs that entry in target.schedules", column);
}

}  // namespace

void check_columns(std::span<const std::string> columns, std::string_view source) {
  if (columns.empty()) {
    throw InputError(R"({}: a study needs columns for its table, as in columns = ["scores"])",
                     source);
  }
  for (const std::string& column : columns) find_column(column, source);
}

plan::Stages stages_for(std::span<const std::string> columns, const Settings& settings) {
  if (settings.target_schedules.empty()) throw InputError("target.schedules is empty");
  for (const std::string& column : columns) require_baseline(column, settings);
  const auto needs = [&](Need need) {
    return std::ranges::count(columns, need, [](auto& name) { return find_column(name).need; }) > 0;
  };
  const bool transfer = needs(Need::transfer);
  if (transfer && settings.transfer.candidates == 0) {
    throw InputError("transfer.candidates is 0, but the column rho needs 3");
  }
  const bool scores = needs(Need::scores) || transfer;
  return {.search = needs(Need::search) || transfer ||
                    std::ranges::any_of(settings.target_schedules, names_best),
          .target = needs(Need::training) || scores || needs(Need::hessian),
          .sample = scores,
          .evaluate = scores,
          .hessian = needs(Need::hessian),
          .transfer = transfer};
}

Cells cells_of(const std::string& column, const Row& row, std::span<const Row> all) {
  return find_column(column).cells({column, row, all});
}

}  // namespace shape::experiment
