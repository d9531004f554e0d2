#include "exchange/exchange.hpp"

#include "commands.hpp"

namespace shape::login {
namespace {

struct Options {
  std::string run;
  exchange::Export to;
  exchange::Import from;
} options;

}  // namespace

void add_exchange(Commands& commands) {
  CLI::App& to = commands.add(
      "export", "Write a target as a diffusers pipeline, or its schedule as plain betas",
      "shape export results/default --diffusers my-pipeline --betas best.npy",
      [] { return exchange::export_target(store::Run::existing(options.run), options.to); });
  to.add_option("RUN", options.run, "The run's folder")->required();
  to.add_option("--diffusers", options.to.diffusers,
                "A new or empty folder. Without a model yet, it gets the scheduler alone")
      ->type_name("DIR");
  to.add_option("--betas", options.to.betas, "A new .json or .npy file")->type_name("FILE");
  to.add_option("--schedule", options.to.schedule, "By default the run's only target, or else best")
      ->type_name("NAME");
  to.add_option("--seed", options.to.seed, "By default the first of target.seeds")->type_name("N");

  CLI::App& from =
      commands.add("import", "Make a diffusers U-Net and its scheduler a trained target of a run",
                   "shape import ddpm-cifar10-32 --run results/ddpm",
                   [] { return exchange::import_target(store::Run(options.run), options.from); });
  from.add_option("DIR", options.from.folder, "The pipeline's folder")->required();
  from.add_option("--run", options.run, "The run, which may be new")->type_name("DIR")->required();
  from.add_option("--name", options.from.name, "The target is imported-NAME; by default, after DIR")
      ->type_name("NAME");
  jobs::add_setting_options(from, options.from.overrides);
}

}  // namespace shape::login
