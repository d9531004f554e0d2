// tests/parity/test_exchange.py has what needs diffusers to judge.
#include "exchange/exchange.hpp"

#include <nlohmann/json.hpp>

#include "base/betas.hpp"
#include "base/files.hpp"
#include "exchange/pipeline.hpp"
#include "plan/inputs.hpp"
#include "process/schedule.hpp"
#include "store/compatibility.hpp"
#include "store/lease.hpp"
#include "support/refusal.hpp"
#include "support/scratch_folder.hpp"

namespace shape::exchange {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using testing::is_refused_with;

class Exchange : public ::testing::Test {
 protected:
  void SetUp() override {
    const fs::path archive = SHAPE_SOURCE_DIR "/tests/stored/0.3.0.tar.xz";
    const std::string command =
        fmt::format("cd '{}' && cmake -E tar xf '{}'", scratch.path().string(), archive.string());
    ASSERT_EQ(std::system(command.c_str()), 0);  // NOLINT(bugprone-command-processor)
  }

  static Settings with(const store::Run& of, std::vector<std::string> assignments) {
    return resolve(of.settings(), {.assignments = std::move(assignments)});
  }
  std::function<std::string()> exporting(Export request = {}) const {
    request.diffusers = out;
    return [=, this] { return export_target(run, request); };
  }
  std::function<std::string()> importing(const store::Run& into, Import request = {}) const {
    request.folder = out;
    return [=] { return import_target(into, request); };
  }
  void edit(const fs::path& config, const Json& changes) const {
    Json json = Json::parse(read_file(out / config));
    json.merge_patch(changes);
    publish_bytes(out / config, json.dump());
  }

  const testing::ScratchFolder scratch;
  const store::Run run{scratch / "run"};
  const store::Run fresh{scratch / "fresh"};
  const store::TargetFolder best = run.target("best", 42);
  const fs::path out = scratch / "out";
};

TEST_F(Exchange, GivesTheSameFilesAfterARoundTrip) {
  exporting()();
  importing(fresh)();
  const fs::path again = scratch / "again/";
  export_target(fresh, {.diffusers = again});
  int files = 0;
  for (const fs::path& file : fs::recursive_directory_iterator(out)) {
    if (is_directory(file)) continue;
    EXPECT_TRUE(read_file(file) == read_file(again / file.lexically_relative(out))) << file;
    ++files;
  }
  EXPECT_EQ(files, 4);
}

TEST_F(Exchange, KeepsVelocityAndZeroTerminalSnrThroughARoundTrip) {
  exporting()();
  const Json betas = {0.1, 0.5, 1};
  edit("scheduler/scheduler_config.json", {{"num_train_timesteps", 3}, {"trained_betas", betas}});
  EXPECT_THAT(importing(fresh), is_refused_with("zero SNR"));
  edit("scheduler/scheduler_config.json", {{"prediction_type", "v_prediction"}});
  importing(fresh)();
  export_target(fresh, {.diffusers = scratch / "again"});
  const Scheduler again = read_scheduler(scratch / "again/scheduler" / kSchedulerConfig);
  EXPECT_EQ(again.prediction, Prediction::v);
  EXPECT_EQ(Json(again.betas), betas);
}

TEST_F(Exchange, RefusesByNameWhatDiffusersCannotExpress) {
  EXPECT_THAT(exporting({.schedule = "edm"}), is_refused_with("diffusion.prediction is edm"));
  EXPECT_THAT(exporting({.schedule = "karras"}), is_refused_with("cut afresh"));
  EXPECT_THAT(exporting({.schedule = "dit"}), is_refused_with("sample.variance is learned"));
  const store::TargetHeader header = store::read_header(best.model_file());
  const NamedArrays weights = store::read_weights(best.model_file(), "ema");
  for (const auto& [change, named] : {std::pair("target.backbone=dit", "target.backbone is dit"),
                                      {"target.learned_variance=true", "target.learned_variance"},
                                      {"data.labels=true", "no labels"},
                                      {"target.multipliers=[1,1,1,1,1]", "pads"}}) {
    store::TargetHeader changed = header;
    changed.provenance.settings = with(run, {change});
    store::write_model(best.model_file(), {changed, weights, weights});
    EXPECT_THAT(exporting(), is_refused_with(named));
  }
  EXPECT_FALSE(exists(out));
}

TEST_F(Exchange, ExportsTheSchedulerAloneWithoutAModel) {
  fs::remove_all(run.path() / "target");
  EXPECT_THAT(exporting()(), HasSubstr("only the scheduler"));
  EXPECT_FALSE(exists(out / "unet"));
  EXPECT_THAT(read_scheduler(out / "scheduler" / kSchedulerConfig).betas,
              ::testing::ElementsAreArray(
                  process::make_ladder(*run.best_schedule(run.settings()), 1000).betas()));
}

TEST_F(Exchange, ExportsNoModelThatIsNotCurrent) {
  const Settings settings = run.settings();
  EXPECT_THAT(exporting({.seed = 7}), is_refused_with("seed 7", "[42]"));
  run.save_settings(with(run, {"target.steps=6"}));
  EXPECT_THAT(exporting(), is_refused_with("unfinished", "4 of 6"));
  run.save_settings(with(run, {"search.trials=4"}));
  EXPECT_THAT(exporting(), is_refused_with("no finished search of 4"));

  run.save_settings(settings);
  store::TargetHeader header = store::read_header(best.model_file());
  header.schedule = "spline:0.01,0.02";
  store::write_model(best.model_file(), {header});
  EXPECT_THAT(exporting(), is_refused_with("superseded"));
  EXPECT_FALSE(exists(out));
}

TEST_F(Exchange, RefusesAPatchButStillGivesItsBetas) {
  store::TargetHeader header = store::read_header(best.model_file());
  header.provenance.settings.target.network.patch = 2;
  store::write_model(best.model_file(), {header});
  EXPECT_THAT(exporting({.betas = scratch / "b.npy"}), is_refused_with("target.patch is 2"));
  EXPECT_FALSE(exists(out) || exists(scratch / "b.npy"));
  export_target(run, {.betas = scratch / "b.npy"});
  EXPECT_EQ(read_betas(scratch / "b.npy").size(), 1000);
}

TEST_F(Exchange, OverwritesNothing) {
  publish_bytes(scratch / "mine.json", "mine");
  EXPECT_THAT(exporting({.betas = scratch / "mine.json"}), is_refused_with("already exists"));
  EXPECT_THAT(exporting({.betas = scratch / "b.txt"}), is_refused_with(".json or .npy"));
  EXPECT_FALSE(exists(out));
  publish_bytes(out / "notes", "mine");
  EXPECT_THAT(exporting(), is_refused_with("already exists"));
  EXPECT_EQ(read_file(out / "notes") + read_file(scratch / "mine.json"), "minemine");
}

TEST_F(Exchange, NamesEachValueThatItCannotMatch) {
  exporting()();
  edit("scheduler/scheduler_config.json", {{"prediction_type", "flow_prediction"},
                                           {"clip_sample", false},
                                           {"variance_type", "learned"},
                                           {"trained_betas", {0.1, 0.2}}});
  EXPECT_THAT(importing(fresh), is_refused_with("flow_prediction", "clip_sample is false",
                                                "variance_type", "trained_betas"));
  edit("unet/config.json", {{"norm_eps", nullptr},
                            {"add_attention", true},
                            {"layers_per_block", 1.5},
                            {"sample_size", "8"},
                            {"down_block_types", {"SkipDownBlock2D"}},
                            {"novelty", 1}});
  EXPECT_THAT(importing(fresh),
              is_refused_with("norm_eps is 1e-05 by default", "add_attention", "layers_per_block",
                              "sample_size", "SkipDownBlock2D", "novelty"));
  edit(kModelIndex, {{"vqvae", {"diffusers", "VQModel"}}});
  EXPECT_THAT(importing(fresh), is_refused_with("vqvae"));
  EXPECT_FALSE(exists(fresh.path()));
}

TEST_F(Exchange, ImportsExactlyTheWeightsOfTheConfig) {
  exporting()();
  const auto changed = [&](const std::function<void(NamedArrays&)>& change) {
    NamedArrays weights = store::read_weights(best.model_file(), "ema");
    change(weights);
    publish_bytes(out / "unet" / kWeights, encode_weights(weights));
    return importing(fresh);
  };
  EXPECT_THAT(changed([](auto& w) { w.erase("conv_in.bias"); }),
              is_refused_with("lacks conv_in.bias"));
  EXPECT_THAT(changed([](auto& w) { w["extra"] = {{1}, {0}}; }), is_refused_with("extra"));
  EXPECT_THAT(changed([](auto& w) { w["conv_in.bias"].shape = {2, 4}; }),
              is_refused_with("[2, 4]", "[8]"));
  EXPECT_THAT(changed([](auto& w) { w["conv_in.bias"].values[3] = NAN; }),
              is_refused_with("not finite"));
  fs::rename(out / "unet" / kWeights, out / "unet/diffusion_pytorch_model.bin");
  EXPECT_THAT(importing(fresh), is_refused_with("pickled"));
}

TEST_F(Exchange, ImportsBesideTrainedModelsAndNeverOverThem) {
  exporting()();
  {
    const store::Lease job(run.path(), "stage target");
    EXPECT_THAT(importing(run), is_refused_with("another job"));
  }
  importing(run)();
  EXPECT_THAT(importing(run), is_refused_with("imported-out", "--name"));
  EXPECT_THAT(run.settings().target_schedules, ElementsAre("best", "imported-out"));
  EXPECT_THAT(exporting({"imported-out", 7}), is_refused_with("only the seed 42"));

  const auto longer = run.wanted_targets(with(run, {"target.steps=9", "target.seeds=2"}));
  ASSERT_EQ(longer.size(), 3);
  EXPECT_TRUE(longer[2].is_trained());
  fs::remove(longer[2].folder().model_file());
  EXPECT_THAT([&] { plan::check_prerequisites(run, run.settings(), {.target = true}, longer); },
              is_refused_with("lost its imported model"));

  edit("unet/config.json", {{"sample_size", 16}});
  EXPECT_THAT(importing(run, {.name = "large"}), is_refused_with("16 × 16", "8 × 8"));
  edit("unet/config.json", {{"norm_num_groups", 2}});
  EXPECT_THAT(importing(run, {.name = "other"}), is_refused_with("target.groups"));
}

TEST_F(Exchange, BindsAnImportToTheImagesOfItsFirstMeasurement) {
  exporting()();
  importing(fresh)();
  const auto going_on = [&](const std::string& assignment, const std::string& data) {
    return [=, this] { store::require_compatible(fresh, {with(fresh, {assignment}), data}); };
  };
  EXPECT_NO_THROW(going_on("data.limit=9", "other")());
  EXPECT_THAT(going_on("target.blocks=2", ""), is_refused_with("target.blocks"));

  const store::Subject subject = fresh.wanted_targets(fresh.settings()).at(0);
  store::write_evaluation(subject.samples(fresh.settings()).evaluation_file(),
                          {{{fresh.settings(), "first"}}});
  EXPECT_NO_THROW(going_on("target.learning_rate=1", "first")());
  EXPECT_THAT(going_on("data.limit=9", "first"), is_refused_with("data.limit"));
  EXPECT_THAT(going_on("threads=1", "other"), is_refused_with("other images"));
}

TEST_F(Exchange, KeepsTheBetasOfAFileThatChangesOrGoes) {
  const fs::path file = scratch / "my: betas.JSON";
  const auto naming_it = [&] {
    return with(fresh, {"diffusion.timesteps=3", "target.schedules=" + file.string()});
  };
  publish_bytes(file, "\xEF\xBB\xBF{\"betas\":\r\n[0.1, 0.5, 0.25]}\r\n");
  fresh.save_settings(naming_it());
  publish_bytes(file, "[0.1, 0.5, 0.3]");
  const store::Subject changed = fresh.wanted_targets(naming_it()).at(0);
  fs::remove(file);

  const store::Subject first = fresh.wanted_targets(with(fresh, {})).at(0);
  EXPECT_THAT(process::make_ladder(first.schedule, 3).betas(), ElementsAre(0.1, 0.5, 0.25));
  EXPECT_THAT(first.name, ::testing::MatchesRegex("betas-my--betas-[0-9a-f]{8}"));
  EXPECT_NE(first.path, changed.path);

  const Settings by_name = with(fresh, {"target.schedules=" + first.name});
  EXPECT_THAT([&] { plan::check_settings(fresh, by_name, {}); }, is_refused_with("does not hold"));
  store::write_model(first.folder().model_file(), {{{by_name}, first.schedule}});
  EXPECT_EQ(fresh.wanted_targets(by_name).at(0).schedule, first.schedule);
}

TEST_F(Exchange, SaysWhatIsWrongWithABetasFile) {
  const auto using_file = [&](const char* name, const std::string& bytes) {
    publish_bytes(scratch / name, bytes);
    const std::string assignment = "search.baselines=" + (scratch / name).string();
    return [=, this] { plan::check_settings(fresh, with(fresh, {assignment}), {}); };
  };
  EXPECT_THAT(using_file("a.json", "[0.1, 0.2"), is_refused_with("a.json", "JSON"));
  EXPECT_THAT(using_file("a.json", "[0.1, \"x\"]"), is_refused_with("list of numbers"));
  EXPECT_THAT(using_file("a.json", "[1, 0.1]"), is_refused_with("betas-a-", "between 0 and 1"));
  const std::string npy = encode_betas(std::vector{0.1, 0.2}, BetasFormat::npy);
  EXPECT_THAT(using_file("a.npy", npy), is_refused_with("2 betas", "timesteps is 1000"));
  for (size_t size = 0; size < npy.size(); size += 5) {
    EXPECT_THAT(using_file("a.npy", npy.substr(0, size)), is_refused_with("a.npy")) << size;
  }
}

}  // namespace
}  // namespace shape::exchange
