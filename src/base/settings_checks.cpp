#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/settings.hpp"

namespace shape {
namespace {

// The fused GroupNorm takes 2,048 channels, and a skip connection doubles the width.
constexpr int kMaxWidth = 1024;

void check_unet(std::string_view name, const NetworkSettings& network) {
  const size_t levels = network.multipliers.size();
  if (levels < 1 || levels > 10) {
    throw InputError("{}.multipliers has {} levels, but must have 1 to 10", name, levels);
  }
  if (network.channels % 8 != 0 || network.channels % network.groups != 0) {
    throw InputError("{0}.channels is {1}, but must be a multiple of 8 and of {0}.groups ({2})",
                     name, network.channels, network.groups);
  }
  const int widest = network.channels * std::ranges::max(network.multipliers);
  if (widest > kMaxWidth) {
    throw InputError("{0}.channels and {0}.multipliers give a width of {1}; the limit is {2}", name,
                     widest, kMaxWidth);
  }
  const auto require_whole_heads = [&](int multiplier) {
    if (network.channels * multiplier % network.head_channels == 0) return;
    throw InputError("{}.head_channels is {}, which does not divide the width {}", name,
                     network.head_channels, network.channels * multiplier);
  };
  for (const size_t level : network.attention_levels) {
    if (level >= levels) {
      throw InputError("{0}.attention_levels has {1}, but {0}.multipliers gives levels 0 to {2}",
                       name, level, levels - 1);
    }
    require_whole_heads(network.multipliers[level]);
  }
  if (network.architecture == Architecture::adm || !network.attention_levels.empty()) {
    require_whole_heads(network.multipliers.back());  // the middle block attends
  }
}

void check_dit(std::string_view name, const DitSettings& dit) {
  if (dit.width % 8 == 0 && dit.width % dit.heads == 0) return;
  throw InputError("{0}.dit.width is {1}, but must be a multiple of 8 and of {0}.dit.heads ({2})",
                   name, dit.width, dit.heads);
}

void check_network(std::string_view name, const NetworkSettings& network) {
  if (network.architecture == Architecture::dit) return check_dit(name, network.dit);
  check_unet(name, network);
}

void check_sampling(const Settings& settings) {
  const SampleSettings& sample = settings.sample;
  if (sample.variance == Variance::learned && !settings.target.network.learned_variance) {
    throw InputError("sample.variance is learned, which needs target.learned_variance = true");
  }
  if (sample.guidance == 1) return;
  if (!settings.data.labels) {
    throw InputError("sample.guidance is {}, which needs classes to guide to: data.labels = true",
                     sample.guidance);
  }
  if (settings.augment.label_dropout == 0) {
    throw InputError(
        "sample.guidance is {}, but with data.label_dropout = 0 the model never learns to do "
        "without a label",
        sample.guidance);
  }
}

void check_measurements(const Settings& settings) {
  if (settings.evaluate.wanted().empty()) throw InputError("evaluate.scores is empty");
  if (const int count = settings.transfer.candidates; count == 1 || count == 2) {
    throw InputError("transfer.candidates is {}, but a correlation needs 3; 0 skips the stage",
                     count);
  }
  const Score objective = settings.search.objective;
  if ((objective == Score::precision || objective == Score::recall) &&
      settings.search.samples < 4) {
    throw InputError("search.samples is {}, but {} needs 4", settings.search.samples,
                     name_of(objective));
  }
  if (objective == Score::dinov2 && !settings.evaluate.grid_mark().empty()) {
    throw InputError("search.objective is dinov2, which needs evaluate.dinov2_grid = {}",
                     EvaluateSettings().dinov2_grid);
  }
}

void check_search(const SearchSettings& search, int steps) {
  if (search.theta_min >= search.theta_max) {
    throw InputError("search.theta_min is {}, but must be below search.theta_max ({})",
                     search.theta_min, search.theta_max);
  }
  if (const double least = std::pow(search.reduction, search.rungs_in_use()); steps < least) {
    throw InputError(
        "proxy.steps is {}, but search.rungs = {} with search.reduction = {} needs at least {}",
        steps, search.rungs, search.reduction, least);
  }
  if (std::ssize(search.starts) > search.initial) {
    throw InputError("search.starts has {} schedules, but search.initial is {}",
                     search.starts.size(), search.initial);
  }
  if (search.kappa_weight > 0 && (!search.command.empty() || search.objective == Score::kid)) {
    throw InputError("search.kappa_weight is set, but {}",
                     search.command.empty() ? "kid can be negative, and so takes no factor"
                                            : "search.command gives no Hessian");
  }
}

}  // namespace

void check(const Settings& settings) {
  check_search(settings.search, settings.proxy.training.steps);
  check_network("proxy", settings.proxy.network);
  check_network("target", settings.target.network);
  check_sampling(settings);
  check_measurements(settings);
}

}  // namespace shape
