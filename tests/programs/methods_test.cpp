#include <cmath>

#include "base/random.hpp"
#include "programs/programs.hpp"
#include "store/measurements.hpp"

namespace shape::testing {
namespace {

using ::testing::HasSubstr;

class Methods : public Programs {
 protected:
  static std::string small(int ranks, const std::string& arguments) {
    return smoke(ranks,
                 "--set data.resolution=8 --set hessian.batches=1 --set hessian.probes=0 "
                 "--set hessian.eigenvalues=2 --set transfer.candidates=0 " +
                     arguments);
  }

  /// 60 fields of 10 × 6 × 2 floats, whose channels are N(0, 1) and N(1000, 50²).
  void write_fields(const std::string& name) const {
    std::string header = "{'descr': '<f4', 'fortran_order': False, 'shape': (60, 10, 6, 2), }";
    header.resize(117, ' ');
    std::string bytes = std::string("\x93NUMPY\1\0\x76\0", 10) + header + '\n';
    RandomStream random({});
    for (int i = 0; i < 60 * 10 * 6 * 2; ++i) {
      const float value = i % 2 == 0 ? random.normal() : 1000 + 50 * random.normal();
      bytes.append(reinterpret_cast<const char*>(&value), sizeof(value));
    }
    publish_bytes(folder / name, bytes);
  }
};

TEST_F(Methods, AnAdditionGivesTheModelThatItsPresetGivesAWholeRun) {
  succeed(small(
      1,
      R"(--stage all --run mixed --set data.labels=true --set 'search.baselines=["ncsn"]' )"
      R"(--set 'target.schedules=["best+min-snr", "edm+bttdm", "dit+guided", "adm+rectified-flow+mixup", "constant-rate"]')"));
  const auto targets = status("mixed")["targets"];
  ASSERT_EQ(targets.size(), 5);
  for (const auto& target : targets) {
    EXPECT_EQ(target["state"], "finished");
    EXPECT_EQ(target["measured"].dump(),
              R"({"samples":[24,24],"scores":["frechet"],"spectra":[2,2]})");
  }
  EXPECT_THAT(succeed("shape results mixed"), HasSubstr("edm+bttdm takes 18 of heun"));
  EXPECT_THAT(succeed("shape parts --run mixed"), HasSubstr("best+min-snr/seed-42\tsearch"));
  EXPECT_THAT(succeed("shape schedule constant-rate --run mixed"),
              ::testing::Ne(succeed("shape schedule constant-rate")));
  EXPECT_EQ(store::read_samples(folder / "mixed/target/dit+guided/seed-42/samples.h5", 0, 24)
                .labels.size(),
            24);
  succeed("shape report mixed");

  succeed(small(1, "--stage target --run whole --set data.labels=true --config '" SHAPE_SOURCE_DIR
                   "/configs/methods/edm.toml' --config '" SHAPE_SOURCE_DIR
                   "/configs/methods/bttdm.toml' --set target.schedules=log-normal"));
  succeed(
      "cmp whole/target/log-normal/seed-42/samples.png mixed/target/edm+bttdm/seed-42/samples.png");
  expect_exit(2, launch(1, "--stage target --run mixed --set diffusion.weight=p2"),
              "diffusion.weight");
}

TEST_F(Methods, AnAdaptiveScheduleResumesOnOtherRanksAsIfUndisturbed) {
  const std::string adaptive = "--stage target --set target.schedules=adaptive+cutout ";
  succeed(small(1, adaptive + "--run whole"));
  succeed(small(1, adaptive + "--run cut --set target.steps=10"));
  succeed(small(2, adaptive + "--run cut --set data.stream=true"));
  const auto learned = [&](const char* name) {
    return run(name).target("adaptive+cutout", 42).recover_checkpoint().value().level_errors;
  };
  EXPECT_EQ(learned("whole").size(), 200);
  EXPECT_THAT(learned("cut"), ::testing::Pointwise(::testing::FloatNear(1e-3), learned("whole")));
}

TEST_F(Methods, FloatFieldsOfAnOddSizeComeBackInTheirOwnUnits) {
  write_fields("fields.npy");
  const std::string fields =
      "--run run --set data.path=fields.npy --set data.resolution=0 "
      "--set proxy.data=builtin --set proxy.resolution=8 ";
  succeed(small(1, fields + "--stage all --set target.schedules=best+edm"));
  const store::TargetFolder target = run("run").target("best+edm", 42);
  const images::ImageSet samples = store::read_samples(target.path() / "samples.h5", 0, 24);
  ASSERT_THAT(samples,
              ::testing::FieldsAre(24, 10, 6, 2, ::testing::_, true, ::testing::IsEmpty()));
  // Even untrained, EDM's denoiser is the one for white data of unit variance.
  const std::span values(reinterpret_cast<const float*>(samples.pixels.data()), 24 * 120);
  double squares = 0;
  for (size_t i = 1; i < values.size(); i += 2) squares += std::pow(values[i] - 1000, 2);
  EXPECT_NEAR(std::sqrt(2 * squares / values.size()), 50, 5);
  EXPECT_NEAR(store::read_weights(target.model_file(), "units").at("mean").values[1], 1000, 3);

  EXPECT_NE(run("run").search()->provenance.data, target.header()->provenance.data);
  expect_exit(2, launch(1, "--stage search --run run --set proxy.data=fields.npy"), "other images");
}

TEST_F(Methods, FloatSamplesKeepTheirScaleWhereCosineWouldMagnifyErrors) {
  write_fields("fields.npy");
  const std::string fields =
      "--run run --set data.path=fields.npy --set data.resolution=0 "
      "--set target.schedules=cosine --set target.steps=300 --set target.learning_rate=0.01 "
      "--set target.patch=1 --set target.multipliers=1 --set target.attention_levels=[] ";
  succeed(small(1, fields + "--stage target") + " && " + small(1, fields + "--stage sample"));
  const images::ImageSet samples =
      store::read_samples(run("run").target("cosine", 42).path() / "samples.h5", 0, 24);
  const std::span values(reinterpret_cast<const float*>(samples.pixels.data()), 24 * 120);
  double squares = 0;
  for (size_t i = 0; i < values.size(); i += 2) squares += values[i] * values[i];
  EXPECT_LT(std::sqrt(2 * squares / values.size()), 10);
  expect_exit(0, "shape export run --schedule cosine --diffusers out", "the data's mean");
}

TEST_F(Methods, ImpossibleOnesAreRefusedBeforeAnyCompute) {
  expect_exit(2, "shape parts --set target.schedules=zero-snr", "zero SNR");
  expect_exit(2, "shape parts --set target.schedules=best+guided", "data.labels");
  expect_exit(2, "shape parts --set search.baselines=edm --set search.command=sh",
              "only a schedule");
  write_fields("fields.npy");
  publish_bytes(folder / "cache/dinov2-small.safetensors", "");
  expect_exit(2,
              smoke(1,
                    "--stage all --run run --set data.path=fields.npy --set cache=cache --set "
                    "evaluate.scores=dinov2"),
              "grey or RGB pictures", "evaluate.scores=frechet");
  expect_exit(2,
              small(1, "--stage target --run run --set target.schedules=dit+target.dit.patch=32"),
              "pad images of 8 × 8 to 32 × 32");
  EXPECT_FALSE(exists(folder / "run"));
}

}  // namespace
}  // namespace shape::testing
