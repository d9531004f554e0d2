#include "base/stop.hpp"
#include "build.hpp"
#include "command_line.hpp"
#include "stages.hpp"
#include "studies.hpp"

namespace {

using namespace shape;

using study::Session;
using study::Stages;
using study::wanted_targets;

void evaluate(Session& session) {
  const std::span<const std::string> outside = session.settings().evaluate.images;
  jobs::evaluate(session, wanted_targets(session), session.part() ? outside.first(0) : outside);
}

struct Stage {
  std::string name;
  bool Stages::* flag;
  void (*run)(Session&);
};

/// In the order in which `all` runs them.
const Stage kStages[] = {
    {"search", &Stages::search, jobs::search},
    {"target", &Stages::target, jobs::target},
    {"sample", &Stages::sample, [](Session& s) { jobs::sample(s, wanted_targets(s)); }},
    {"evaluate", &Stages::evaluate, evaluate},
    {"hessian", &Stages::hessian, [](Session& s) { jobs::hessian(s, wanted_targets(s)); }},
    {"transfer", &Stages::transfer, jobs::transfer},
};

std::vector<std::string> stage_names() {
  std::vector<std::string> names = {"check"};
  for (const Stage& stage : kStages) names.push_back(stage.name);
  names.emplace_back("all");
  return names;
}

void run(cluster::World& world, const std::string& asked, study::Request request) {
  for (const Stage& stage : kStages) {
    request.stages.*stage.flag = asked == stage.name || asked == "all" || asked == "check";
  }
  Session session(world, request);
  if (asked == "check") return jobs::check(session);

  session.claim_run(fmt::format("stage {}{}{}", asked, session.part() ? " of " : "", request.part),
                    jobs::software());
  for (const Stage& stage : kStages) {
    if (session.stages().*stage.flag) session.run_stage(stage.name, [&] { stage.run(session); });
  }
}

void run_study(cluster::World& world, const std::string& asked, const std::string& source,
               const study::Request& request) {
  if (!asked.empty() && asked != "all" && asked != "check") {
    world.together([&] {
      throw InputError("a study runs the stages that its table needs, so --stage cannot be {}",
                       asked);
    });
  }
  const experiment::Study whole = jobs::read_study(world, source, request);
  if (asked == "check") return jobs::check(world, whole);
  request.part.empty() ? jobs::run_study(world, whole) : jobs::run_part(world, whole, request.part);
}

}  // namespace

int main(int argc, char** argv) {
  std::string stage;
  std::string source;
  study::Request request;
  CLI::App app(
      "Searches noise schedules, then trains and measures diffusion models, on one rank or many.");
  app.footer(
      "Example: mpirun -n 4 shape_mpi --stage all --config configs/quick.toml --set "
      "data.path=photos");
  app.add_option("--stage", stage, "What to do; `all` is every stage but check, in order")
      ->check(CLI::IsMember(stage_names()));
  app.add_option("--study", source, "Run a study to its table, or resume the one in a folder")
      ->type_name("FILE");
  app.add_option("--run", request.run,
                 fmt::format("Where the results go: {}, or results/NAME for the study NAME.toml",
                             jobs::kDefaultRun))
      ->type_name("DIR");
  app.callback([&] {
    if (stage.empty() && source.empty()) throw CLI::RequiredError("--stage");
  });
  app.add_option("--part", request.part,
                 "Do only this, beside other jobs; `shape parts` lists them")
      ->type_name("NAME");
  jobs::add_setting_options(app, request.overrides);
  if (const auto status = jobs::parse(app, argc, argv)) return *status;

  if (stage == "check") request.part.clear();
  listen_for_stop();
  std::optional<cluster::World> world;
  try {
    if (source.empty()) {
      if (app.count("--run") == 0) request.run = jobs::kDefaultRun;
      run(world.emplace(), stage, request);
    } else {
      run_study(world.emplace(), stage, source, request);
    }
    return 0;
  } catch (...) {
    return world ? world->fail() : report_current_exception();
  }
}
