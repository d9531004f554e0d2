#include "study/session.hpp"

#include "base/files.hpp"
#include "base/log.hpp"
#include "base/pulse.hpp"
#include "base/spec.hpp"
#include "plan/inputs.hpp"
#include "process/schedule.hpp"
#include "store/compatibility.hpp"
#include "study/job_record.hpp"
#include "study/scored_images.hpp"

namespace shape::study {
namespace {

bool needs_spectrum(const Settings& settings) {
  const auto needs_it = [&](const std::string& spec) {
    return schedule_of(spec) == process::kConstantRate ||
           with_method(settings, spec).diffusion.ladder == process::kConstantRate;
  };
  return std::ranges::any_of(settings.target_schedules, needs_it) ||
         std::ranges::any_of(settings.search.baselines, needs_it) ||
         (settings.search.command.empty() && std::ranges::any_of(settings.search.starts, needs_it));
}

/// A network pads images to a size that it can halve, which must not dwarf them.
void require_modest_padding(std::string_view name, const NetworkSettings& network,
                            const data::Images& images) {
  const std::vector<int64_t> shape = images.shape(1);
  const int multiple = nets::size_multiple(network);
  if (multiple <= 2 * std::max(shape[2], shape[3])) return;
  throw InputError(
      "the {0} would pad images of {1} × {2} to {3} × {3}; give it a smaller patch, or fewer "
      "{0}.multipliers",
      name, shape[3], shape[2], multiple);
}

}  // namespace

Session::Session(cluster::World& world, const Request& request)
    : world_(world), run_(request.run), stages_(request.stages) {
  world.on_leader([&] { provenance_.settings = resolve(run_.settings(), request.overrides); });
  provenance_.settings = from_toml(world.broadcast(to_toml(settings())), "rank 0");
  proxy_provenance_ = provenance_;
  world.watchdog().set_limits(settings().cluster);

  world.together([&] {
    if (!request.part.empty()) {
      part_ = plan::find_part(run_, settings(), request.part, stages_);
      stages_ = part_->stages;
    }
    plan::check_downloads(settings(), stages_);
  });
  world.on_leader([&] {
    plan::check_settings(run_, settings(), stages_);
    plan::check_batch_sizes(settings(), stages_, world.size());
    require_compatible();
    plan::check_prerequisites(run_, settings(), stages_, plan::targets_of(run_, settings(), part_));
  });

  // Parts that run side by side must agree on data.spectrum.
  if (stages_.needs_images(settings()) || (part_ && needs_spectrum(settings()))) {
    placement_ = cluster::place_ranks(world, settings().device);
    const std::string& why = placement_.why_no_gpu;
    log::info("{} rank(s) with {} thread(s) each, computing in {} on {}{}", world.size(), threads(),
              c10::getDtypeNames(placement_.device.precision).first, placement_.name,
              why.empty() ? "" : fmt::format(", as there is no GPU ({})", why));
    prepare_data();
  }
  world.on_leader([&] {
    if (stages_.search) search_space();
    require_compatible();
  });
}

void Session::require_compatible() const {
  store::despite_writers([&] { store::require_compatible(run_, provenance_, proxy_provenance_); });
}

void Session::prepare_data() {
  if (needs_spectrum(settings())) {
    const int64_t dimension = dataset().training.pixels[0].numel();
    const auto [largest, total] = loaded_->variances;
    provenance_.settings.data.spectrum = proxy_provenance_.settings.data.spectrum =
        world_.broadcast(fmt::format("{},{},{}", largest, total, dimension));
  }
  if (stages_.uses_targets()) {
    const data::Images& images = dataset().validation;
    world_.together([&] {
      for (const std::string& spec : settings().target_schedules) {
        require_modest_padding("target", with_method(settings(), spec).target.network, images);
      }
    });
  }
  prepare_scoring();
  if (!trains_proxies()) return;
  const data::Images& images = dataset(Size::proxy).validation;
  world_.together([&] {
    require_suited("search.objective", settings().search.objective, images);
    require_modest_padding("proxy", settings().proxy.network, images);
  });
}

void Session::prepare_scoring() {
  const std::set<Score> scores = plan::network_scores(settings(), stages_);
  if (scores.empty()) return;
  const data::Images& validation =
      dataset(stages_.uses_targets() ? Size::target : Size::proxy).validation;
  world_.together([&] {
    for (const Score score : settings().evaluate.wanted()) {
      if (stages_.scores_samples(settings())) require_suited("evaluate.scores", score, validation);
    }
    networks_ = load_networks(scores, settings(), placement_.device, validation);
  });
  world_.on_leader([&] {
    if (auto test = stages_.scores_samples(settings())
                        ? load_test_images(settings(), validation, threads())
                        : std::nullopt) {
      std::string fingerprint = images::fingerprint(*test);
      test_images_ = {data::whole(std::move(*test)), std::move(fingerprint)};
    }
    if (validation.count() < kFewestScoredImages && (!test_images_ || trains_proxies()) &&
        (scores.contains(Score::precision) || scores.contains(Score::recall))) {
      throw InputError("there are {} validation images, but precision and recall need {}",
                       validation.count(), kFewestScoredImages);
    }
    if (!stages_.evaluate || part_) return;
    for (const std::string& path : settings().evaluate.images) {
      load_outside_images(path, settings(), validation, threads());
    }
  });
}

int Session::threads() const {
  return settings().device.threads > 0 ? settings().device.threads : world_.cores();
}

const data::Dataset& Session::dataset(Size size) {
  const bool for_proxies = size == Size::proxy;
  const DataSettings data = for_proxies ? settings().proxy_data() : settings().data;
  const int shrink = for_proxies ? settings().proxy_shrink : 1;
  if (loaded_ && source_ == std::tie(data.path, data.resolution, shrink)) return loaded_->dataset;
  loaded_.reset();
  source_ = {data.path, data.resolution, shrink};
  loaded_ = load_dataset(world_, placement_, settings(), data, shrink, threads());

  const auto note = [&](store::Provenance& provenance, const DataSettings& its) {
    if (its.path != data.path || its.resolution != data.resolution) return;
    // Node-local copies may differ, and so may a folder that was written to meanwhile.
    if (provenance.data.empty()) provenance.data = world_.broadcast(loaded_->fingerprint);
    provenance.is_float_data = !loaded_->dataset.training.are_pictures();
    world_.together([&] {
      if (loaded_->fingerprint == provenance.data) return;
      throw InputError("{}: {} does not hold the images that rank 0 first read", loaded_->key,
                       data.path);
    });
  };
  note(provenance_, settings().data);
  note(proxy_provenance_, settings().proxy_data());
  return loaded_->dataset;
}

search::Space Session::search_space() const {
  const double limit =
      searches_by_command() ? process::kMaxTerminalLogSnrWithoutData : noise_log_snr();
  return {settings(), settings().search.reach_noise ? std::optional(limit) : std::nullopt};
}

void Session::claim_run(std::string_view activity, const store::Software& software) {
  job_ = describe_job(*this, software);
  world_.on_leader([&] {
    std::error_code error;
    if (!create_directories(run_.path(), error) && error) {
      throw InputError("--run: cannot create {}: {}", run_.path().string(), error.message());
    }
    lease_.emplace(run_.path(), activity, part_name());
    require_compatible();  // another job may have written since the first look
    if (!part_) remove_unpublished(run_.path());
    // Looking for other jobs waits for their heartbeats, so do it only for a change of settings.
    const bool may_change =
        to_toml(run_.settings()) == to_toml(settings()) ||
        store::Lease::holders(run_.path(), store::Lease::kTakeoverTimeout).size() <= 1;
    run_.save_settings(settings(), may_change);
  });
}

void Session::run_stage(const std::string& name, const std::function<void()>& work) {
  const Watched watched("running the " + name + " stage");
  world_.on_leader([&] {
    ledger_ = std::make_unique<Ledger>(run_.costs_file(part_name()), *lease_, provenance_, job_,
                                       name, since_last_stage_);
  });
  work();
  ledger_.reset();
  since_last_stage_.restart();
}

void Session::before_write() const {
  pulse();
  lease_->require_held();
  ledger_->note_write();
}

device::Reducer* Session::reducer() {
  if (!reducer_) reducer_ = cluster::connect_reducer(world_, placement_);
  return reducer_.get();
}

}  // namespace shape::study
