#include "studies.hpp"

#include <cstdlib>

#include "base/log.hpp"
#include "base/stop.hpp"
#include "build.hpp"
#include "experiment/folder.hpp"
#include "experiment/models.hpp"
#include "experiment/sharing.hpp"
#include "experiment/table.hpp"
#include "experiment/tasks.hpp"
#include "stages.hpp"
#include "study/share.hpp"

namespace shape::jobs {
namespace {

using experiment::Study;
using experiment::Variant;

/// A variant's stages, or a part's. Each first takes what other runs have done already.
class VariantJob {
 public:
  VariantJob(cluster::World& world, const Study& whole, const Variant& variant,
             const std::string& part)
      : world_(world), whole_(whole), variant_(variant), session_(world, request(part)) {
    session_.claim_run(fmt::format("the study's variant {}", variant.label), software());
  }

  void run() {
    const plan::Stages stages = session_.stages();
    const auto stage = [&](bool wanted, const std::string& name, const auto& work) {
      if (wanted) session_.run_stage(name, work);
    };
    std::vector<Subject> trained;
    stage(stages.search, "search", [&] { find_best(); });
    stage(stages.target, "target", [&] { trained = train(study::wanted_targets(session_)); });
    stage(stages.sample, "sample", [&] { sample(session_, trained); });
    stage(stages.evaluate, "evaluate", [&] { evaluate(session_, trained, {}); });
    stage(stages.hessian, "hessian", [&] { hessian(session_, trained); });
    stage(stages.transfer, "transfer", [&] { score_candidates(); });
  }

 private:
  study::Request request(const std::string& part) const {
    study::Request request = request_for(variant_);
    request.part = part;
    return request;
  }

  std::vector<store::Run> others() const { return experiment::neighbours(whole_, variant_); }

  void find_best() {
    world_.on_leader([&] {
      experiment::adopt_search(session_.run(), session_.provenance(study::Size::proxy),
                               session_.search_space(), others());
    });
    search(session_);
  }

  /// Those that did not diverge.
  std::vector<Subject> train(std::vector<Subject> subjects) {
    std::erase_if(subjects, [&](const Subject& subject) { return !train(subject); });
    return subjects;
  }

  bool train(const Subject& subject) {
    const store::Provenance& provenance = session_.provenance();
    if (study::from_leader(world_, [&] { return experiment::has_diverged(subject, provenance); })) {
      log::info("{}: it has diverged", subject.name);
      return false;
    }
    world_.on_leader([&] { experiment::adopt_training(subject, provenance, others()); });
    const auto failure = train_model(session_, subject);
    world_.on_leader([&] {
      if (!failure) return experiment::adopt_measurements(subject, session_.settings(), others());
      log::warn("{}. The table will say so", *failure);
      experiment::note_divergence(subject);
      note_saved();
    });
    return !failure;
  }

  /// The transfer stage also finds their Hessians, which the correlation with proxies does not
  /// need.
  void score_candidates() {
    std::vector<search::Evaluation> trials;
    world_.on_leader([&] {
      trials =
          search::spread(session_.run().scored_history(), variant_.settings.transfer.candidates);
    });
    const std::vector<Subject> trained =
        train(session_.part() ? study::candidates_of_part(session_)
                              : study::candidates(session_, trials));
    if (variant_.stages.hessian) return transfer(session_);
    sample(session_, trained);
    evaluate(session_, trained, {});
  }

  cluster::World& world_;
  const Study& whole_;
  const Variant& variant_;
  study::Session session_;
};

/// Keeps other jobs off the study, or off one part of it. Only rank 0 holds anything.
std::unique_ptr<store::Lease> claim(cluster::World& world, const Study& whole,
                                    const std::string& part) {
  std::unique_ptr<store::Lease> lease;
  world.on_leader([&] {
    create_directories(whole.folder);
    lease = std::make_unique<store::Lease>(whole.folder, "the study", part);
    experiment::save(whole);
  });
  return lease;
}

}  // namespace

Study read_study(cluster::World& world, const std::string& source, const study::Request& request) {
  Study whole;
  world.on_leader([&] {
    whole = experiment::read_study(source, request.run, request.overrides);
    experiment::check_inputs(whole);
  });
  const std::string folder = world.broadcast(whole.folder);
  return experiment::from_toml(world.broadcast(to_toml(whole)), folder);
}

study::Request request_for(const Variant& variant) {
  study::Request request{.run = variant.run.path(), .stages = variant.stages};
  Settings settings = variant.settings;
  for (const Setting& setting : declare(settings)) {
    request.overrides.assignments.push_back(setting.key + '=' + setting.value());
  }
  return request;
}

void check_variants(cluster::World& world, const Study& whole) {
  for (const Variant& variant : whole.variants) {
    log::info("checking the variant '{}'", variant.label);
    experiment::in_variant(variant.label, [&] { study::Session(world, request_for(variant)); });
  }
}

void run_study(cluster::World& world, const Study& whole) {
  check_variants(world, whole);
  const auto lease = claim(world, whole, "");
  for (const Variant& variant : whole.variants) {
    log::info("running the variant '{}', in {}", variant.label, variant.run.path().string());
    VariantJob(world, whole, variant, "").run();
  }
  world.on_leader([&] {
    const page::Sheet table = experiment::table_of(whole);
    experiment::save(whole, table);
    log::info("the study is finished, and its table is in {}\n\n{}",
              (whole.folder / "table.csv").string(), experiment::to_text(whole, table));
  });
}

void run_part(cluster::World& world, const Study& whole, std::string part) {
  const char* index = std::getenv("SLURM_ARRAY_TASK_ID");
  part = world.broadcast(part == "array" && index ? index : part);
  const auto [number, name] = study::from_leader(world, [&] {
    const std::vector<experiment::Task> tasks = experiment::tasks_of(whole);
    for (size_t i = 0; i < tasks.size(); ++i) {
      if (std::to_string(i) == part) return std::pair(tasks[i].variant, tasks[i].part.name);
    }
    throw InputError("--part {}: the parts of this study are 0 to {}, or `array` in a SLURM array",
                     part, std::ssize(tasks) - 1);
  });
  const Variant& variant = whole.variants[number];
  log::info("part {} is {} of the variant '{}'", part, name, variant.label);
  const auto lease = claim(world, whole, "part-" + part);
  VariantJob(world, whole, variant, name).run();
}

}  // namespace shape::jobs
