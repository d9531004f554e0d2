#include "store/target_folder.hpp"

#include <algorithm>
#include <charconv>
#include <ranges>
#include <set>

#include "base/files.hpp"
#include "base/log.hpp"

namespace shape::store {
namespace fs = std::filesystem;
namespace {

fs::path numbered(const fs::path& folder, std::string_view stem, int number) {
  return folder / fmt::format("{}-{:09}.h5", stem, number);
}

std::map<int, fs::path> all_numbered(const fs::path& folder, std::string_view stem) {
  std::map<int, fs::path> files;
  if (!fs::exists(folder)) return files;
  for (const auto& entry : fs::directory_iterator(folder)) {
    int number = 0;
    const std::string name = entry.path().filename();
    std::from_chars(name.data() + name.find('-') + 1, name.data() + name.size(), number);
    if (entry.path() == numbered(folder, stem, number)) files[number] = entry.path();
  }
  return files;
}

}  // namespace

fs::path SampleFolder::part_file(int first) const { return numbered(path_, "part", first); }

std::map<int, fs::path> SampleFolder::parts() const { return all_numbered(path_, "part"); }

fs::path TargetFolder::checkpoint_file(int step) const {
  return numbered(path_, "checkpoint", step);
}

SampleFolder TargetFolder::samples(int step, const Settings& settings) const {
  const SampleSettings& s = settings.sample;
  std::string sampler = kSamplerNames[int(s.sampler)];
  if (s.sampler == Sampler::ancestral && s.variance != Variance::small) {
    sampler += fmt::format("-{}", kVarianceNames[int(s.variance)]);
  }
  if (s.guidance != 1) sampler += fmt::format("-guidance{}", s.guidance);
  return SampleFolder(path_ / "sampled" /
                      fmt::format("{:09}-{}-steps{}-count{}", step, sampler,
                                  std::min(s.steps, settings.timesteps), s.count));
}

fs::path TargetFolder::hessian_file(int step, const HessianSettings& s) const {
  return path_ / "spectra" /
         fmt::format("{:09}-top{}-batches{}x{}-tolerance{}-probes{}x{}.h5", step, s.eigenvalues,
                     s.batches, s.batch, s.tolerance, s.probes, s.probe_steps);
}

void TargetFolder::present(const SampleFolder& samples) const {
  for (const fs::path& file : {samples.samples_file(), samples.evaluation_file()}) {
    publish_link(path_ / file.filename(), file);
  }
  if (fs::exists(samples.picture_file())) publish_link(picture_file(), samples.picture_file());
}

void TargetFolder::present_hessian(const fs::path& file) const {
  publish_link(path_ / "hessian.h5", file);
}

std::vector<int> TargetFolder::checkpoint_steps() const {
  std::vector<int> steps;
  for (const auto& [step, file] : all_numbered(path_, "checkpoint")) steps.push_back(step);
  return steps;
}

std::optional<int> TargetFolder::nearest_checkpoint(int step) const {
  const std::vector<int> steps = checkpoint_steps();
  if (steps.empty()) return std::nullopt;
  return std::ranges::min(steps | std::views::reverse, {},
                          [&](int stored) { return std::abs(stored - step); });
}

std::optional<TargetHeader> TargetFolder::header() const {
  if (fs::exists(model_file())) return read_header(model_file());
  const std::vector<int> steps = checkpoint_steps();
  for (const int step : steps | std::views::reverse) {
    try {
      return read_header(checkpoint_file(step));
    } catch (const Damaged&) {
      continue;  // recover_checkpoint() says so when it matters
    }
  }
  return std::nullopt;
}

std::optional<Checkpoint> TargetFolder::recover_checkpoint() const {
  const std::vector<int> steps = checkpoint_steps();
  for (const int step : steps | std::views::reverse) {
    try {
      return read_checkpoint(checkpoint_file(step));
    } catch (const Damaged& damage) {
      log::warn("{}. Going back to the checkpoint before it", damage.what());
      fs::rename(checkpoint_file(step), checkpoint_file(step) += ".damaged");
    }
  }
  return std::nullopt;
}

void TargetFolder::prune_checkpoints(const std::vector<int>& kept_steps) const {
  const std::vector<int> steps = checkpoint_steps();
  std::set<std::optional<int>> kept;
  for (const int step : kept_steps) kept.insert(nearest_checkpoint(step));
  for (size_t i = 0; i + 2 < steps.size(); ++i) {
    if (!kept.contains(steps[i])) fs::remove(checkpoint_file(steps[i]));
  }
}

void TargetFolder::retire_model() const {
  if (!fs::exists(model_file())) return;
  const int step = read_header(model_file()).step;
  for (const char* name : {"samples.h5", "evaluation.h5", "hessian.h5"}) fs::remove(path_ / name);
  if (fs::exists(picture_file())) {
    fs::rename(picture_file(), numbered(path_, "samples", step).replace_extension("png"));
  }
  fs::rename(model_file(), numbered(path_, "model", step));
}

bool Subject::is_trained() const {
  if (!fs::exists(folder().model_file()) || !fs::exists(folder().metrics_file())) return false;
  const TargetHeader stored = read_header(folder().model_file());
  return stored.schedule == schedule && stored.step == steps;
}

std::vector<int> Subject::kept_steps() const {
  std::vector<int> kept = listed_steps;
  if (halfway() > 0) kept.push_back(halfway());
  return kept;
}

std::vector<int> Subject::hessian_steps() const {
  if (!listed_steps.empty()) return listed_steps;
  return {folder().nearest_checkpoint(halfway()).value_or(halfway())};
}

}  // namespace shape::store
