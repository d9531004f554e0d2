#pragma once

#include <filesystem>
#include <optional>

#include "cluster/placement.hpp"
#include "cluster/world.hpp"
#include "plan/parts.hpp"
#include "search/space.hpp"
#include "study/ledger.hpp"
#include "study/loading.hpp"
#include "study/networks.hpp"
#include "train/trainer.hpp"

namespace shape::study {

using plan::Stages;

enum class Size { proxy, target };

/// What the command line asks of a job.
struct Request {
  std::filesystem::path run;
  Overrides overrides;
  Stages stages;
  std::string part;  ///< empty for the whole run
};

/// A job's settings, device and data, all checked. Whatever is wrong with the user's input comes
/// to light in the constructor, before any compute and before the run's folder is touched.
/// All ranks construct it and call its methods together.
class Session {
 public:
  Session(cluster::World& world, const Request& request);

  /// Makes this job the one writer of the run or the part, and stores the settings for later
  /// stages.
  void claim_run(std::string_view activity, const store::Software& software);
  /// Runs a stage of the claimed run, and records where and for how long.
  void run_stage(const std::string& name, const std::function<void()>& work);
  /// On rank 0, before each write.
  void before_write() const;

  cluster::World& world() const { return world_; }
  const store::Run& run() const { return run_; }
  Stages stages() const { return stages_; }
  const std::optional<plan::Part>& part() const { return part_; }
  const Settings& settings() const { return provenance_.settings; }
  /// With the data that models of that size train on.
  const store::Provenance& provenance(Size size = Size::target) const {
    return size == Size::proxy ? proxy_provenance_ : provenance_;
  }
  const cluster::Placement& placement() const { return placement_; }
  int threads() const;
  bool searches_by_command() const { return !settings().search.command.empty(); }

  /// The images for models of that size, on this rank's device. One set is held at a time.
  const data::Dataset& dataset(Size size = Size::target);
  /// The highest log-SNR at which those images count as pure noise.
  double noise_log_snr() const { return process::max_terminal_log_snr(loaded_->variances.largest); }

  search::Space search_space() const;

  /// What sums gradients over the ranks; null for a single rank.
  device::Reducer* reducer();

  /// Whether this job has not asked about `what` before.
  bool is_first_time(const std::string& what) { return asked_.insert(what).second; }

  /// The feature networks that this job's stages need.
  const std::map<std::string_view, Network>& networks() const { return networks_; }

  struct TestImages {
    data::Images images;
    std::string fingerprint;
  };
  /// On rank 0, if this job scores samples and the data have a test set.
  const std::optional<TestImages>& test_images() const { return test_images_; }

 private:
  bool trains_proxies() const { return stages_.trains_proxies(settings()); }
  std::string part_name() const { return part_ ? part_->name : ""; }
  void require_compatible() const;
  void prepare_data();
  void prepare_scoring();

  cluster::World& world_;
  store::Run run_;
  Stages stages_;
  std::optional<plan::Part> part_;
  store::Provenance provenance_;
  store::Provenance proxy_provenance_;
  cluster::Placement placement_;
  std::optional<Loaded> loaded_;
  std::tuple<std::string, int, int> source_;  ///< its path, resolution and shrinking
  std::unique_ptr<device::Reducer> reducer_;
  std::map<std::string_view, Network> networks_;
  std::optional<TestImages> test_images_;
  std::set<std::string> asked_;
  store::Cost job_;
  Stopwatch since_last_stage_;
  std::optional<store::Lease> lease_;
  std::unique_ptr<Ledger> ledger_;
};

}  // namespace shape::study
