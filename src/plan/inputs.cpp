#include "plan/inputs.hpp"

#include <unistd.h>

#include <sstream>

#include <fmt/ranges.h>

#include "base/betas.hpp"
#include "base/log.hpp"
#include "base/spec.hpp"
#include "images/fetch.hpp"
#include "process/method.hpp"

namespace shape::plan {
namespace fs = std::filesystem;
namespace {

void check_methods(std::string_view key, const std::vector<std::string>& specs,
                   const Settings& settings) {
  for (const std::string& spec : specs) {
    try {
      process::make_method(spec, with_method(settings, spec));
    } catch (const InputError& error) {
      throw InputError("{}: {}", key, error.what());
    }
  }
}

/// Those of the targets, with a stand-in for `best`.
std::vector<std::string> target_specs(const store::Run& run, Settings settings) {
  for (std::string& name : settings.target_schedules) {
    if (!names_best(name)) continue;
    with_method(settings, name);  // so that a message quotes what was typed
    name = with_stand_in(name);
  }
  std::vector<std::string> specs;
  for (const store::Subject& subject : run.wanted_targets(settings)) {
    if (is_short_name(subject.schedule)) {
      throw InputError("target.schedules has {}, which {} does not hold", subject.schedule,
                       run.path().string());
    }
    if (subject.is_imported() && changes_settings(subject.schedule)) {
      throw InputError(
          "target.schedules has {}, but an imported model is never trained, and takes no additions",
          subject.name);
    }
    specs.push_back(subject.schedule);
  }
  return specs;
}

/// The user's trainer is given betas, and nothing else of a method.
void check_command_baselines(const std::vector<std::string>& specs) {
  for (const std::string& spec : specs) {
    if (!changes_settings(spec)) continue;
    throw InputError("search.baselines has {}, but search.command can be given only a schedule",
                     short_name(spec));
  }
}

void check_run_folder(const fs::path& run, const fs::path& data) {
  const fs::path existing = existing_folder(run);
  if (!is_directory(existing) || access(existing.c_str(), W_OK) != 0) {
    throw InputError("--run {}: {} is not a folder that you can write to", run.string(),
                     existing.string());
  }
  const fs::path whole = weakly_canonical(absolute(run));
  if (data.is_absolute() && *whole.lexically_relative(weakly_canonical(data)).begin() != "..") {
    throw InputError(
        "--run {} lies inside data.path or proxy.data ({}), so its samples would be read as data",
        run.string(), data.string());
  }
}

bool can_execute(const std::string& program) {
  const auto executable = [](const fs::path& file) {
    return access(file.c_str(), X_OK) == 0 && fs::is_regular_file(file);
  };
  if (program.find('/') != std::string::npos) return executable(program);
  const char* path = std::getenv("PATH");
  std::istringstream folders(path ? path : "/usr/bin:/bin");
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (executable(fs::path(folder) / program)) return true;
  }
  return false;
}

void check_command(const std::string& program) {
  if (can_execute(program)) return;
  throw InputError(
      "search.command: '{}' {}", program,
      fs::exists(program)
          ? R"(is not an executable on PATH; use chmod +x and "./", or name its interpreter first)"
          : R"(was not found. Give each argument on its own, as in ["python", "train.py"])");
}

/// What to tell a user whose cache lacks `data` or the scores' weights; empty if it has them all.
std::string missing(const Settings& settings, const std::set<std::string>& data,
                    const std::set<Score>& scores) {
  std::vector<std::string> things;
  std::set<std::string> commands;
  for (const std::string& name : data) {
    if (const auto file = images::fetched_path(name, settings.cache); !file || exists(*file))
      continue;
    things.push_back(name);
    commands.insert(fmt::format("`shape fetch {}`", name));
  }
  std::vector<std::string_view> unscorable;
  for (const Score score : scores) {
    const std::string_view network = network_of(score);
    if (!needs_weights(score) || exists(images::cached_file(network, settings.cache))) continue;
    unscorable.push_back(name_of(score));
    commands.insert(fmt::format("`shape fetch {}`", network));
  }
  if (commands.empty()) return "";
  if (!unscorable.empty())
    things.push_back(fmt::format("the weights for {}", fmt::join(unscorable, ", ")));
  return fmt::format(
      "the cache {} lacks {}. Run {} on a node with a network, with the same setting for cache{}",
      settings.cache, fmt::join(things, " and "), fmt::join(commands, " and "),
      unscorable.empty()
          ? ""
          : ". Of the scores of samples, only frechet and sparsity need none, and suit data "
            "that are not pictures");
}

}  // namespace

std::set<Score> network_scores(const Settings& settings, Stages stages) {
  std::set<Score> scores;
  if (stages.scores_samples(settings)) {
    for (const Score score : settings.evaluate.wanted()) scores.insert(score);
  }
  if (stages.trains_proxies(settings) && needs_weights(settings.search.objective)) {
    scores.insert(settings.search.objective);
  }
  return scores;
}

void check_settings(const store::Run& run, const Settings& settings, Stages stages) {
  check_run_folder(run.path(), settings.data.path);
  check_run_folder(run.path(), settings.proxy_data().path);
  process::make_method("cosine", settings);
  check_methods("search.baselines", settings.search.baselines, settings);
  check_methods("target.schedules", target_specs(run, settings), settings);
  if (!stages.search) return;
  check_methods("search.starts", settings.search.starts, settings);
  store::despite_writers([&] { return run.starting_history(settings); });
  if (settings.search.command.empty()) return;
  check_command(settings.search.command[0]);
  check_command_baselines(settings.search.baselines);
}

void check_batch_sizes(const Settings& settings, Stages stages, int rank_count) {
  const auto check_batch = [&](const Settings& model_settings, std::string_view model) {
    const int batch = model_settings.target.training.batch;
    if (batch >= rank_count) return;
    throw InputError("target.batch is {} for {}, too few examples for {} ranks", batch, model,
                     rank_count);
  };
  if (stages.target) {
    for (const std::string& spec : settings.target_schedules) {
      check_batch(with_method(settings, spec), short_name(spec));
    }
  }
  // The search does not vary target.batch, so every candidate has the run's value.
  if (stages.transfer && settings.transfer.candidates > 0) {
    check_batch(settings, "the transfer candidates");
  }
}

void check_downloads(const Settings& settings, Stages stages) {
  std::set<std::string> data;
  if (stages.uses_targets()) data.insert(settings.data.path);
  if (stages.trains_proxies(settings)) data.insert(settings.proxy_data().path);
  if (const std::string now = missing(settings, data, network_scores(settings, stages));
      !now.empty()) {
    throw InputError("{}", now);
  }
  if (!stages.target && !stages.sample) return;
  const std::string later = missing(settings, {}, network_scores(settings, {.evaluate = true}));
  if (!later.empty()) log::warn("before the evaluate stage: {}", later);
}

fs::path existing_folder(const fs::path& path) {
  fs::path existing = weakly_canonical(absolute(path));
  while (!exists(existing)) existing = existing.parent_path();
  return existing;
}

}  // namespace shape::plan
