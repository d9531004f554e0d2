#include "base/spec.hpp"

#include "base/betas.hpp"
#include "support/refusal.hpp"

namespace shape {
namespace {

using ::testing::FieldsAre;
using testing::is_refused_with;

TEST(Spec, SplitsAtThePlusThatEndsTheSchedule) {
  EXPECT_THAT(split_spec("linear"), FieldsAre("linear", ""));
  EXPECT_THAT(split_spec("best+p2+edm"), FieldsAre("best", "+p2+edm"));
  EXPECT_THAT(split_spec("karras:1,1e+2+edm"), FieldsAre("karras:1,1e+2", "+edm"));
  EXPECT_THAT(split_spec("c++/a+b.json"), FieldsAre("c++/a+b.json", ""));
  EXPECT_THAT(split_spec("c++/a+b.NPY+p2"), FieldsAre("c++/a+b.NPY", "+p2"));
  EXPECT_EQ(short_name("betas:mine:0.1,0.2+diffusion.draw=beta:1,2"),
            short_name("betas:mine:0.1,0.2") + "+diffusion.draw=beta:1,2");
}

TEST(Spec, APresetBringsItsScheduleAndLeavesTheRunAlone) {
  EXPECT_EQ(schedule_of("edm+bttdm"), "log-normal");
  EXPECT_EQ(schedule_of("min-snr"), "linear");
  EXPECT_EQ(schedule_of("cosine+edm"), "cosine");
  EXPECT_FALSE(changes_settings("laplace"));

  const Settings settings = with_method({}, "edm+bttdm+sample.steps=7+target.multipliers=[1,2,3]");
  EXPECT_EQ(settings.diffusion.prediction, Prediction::edm);
  EXPECT_EQ(settings.diffusion.draw, "beta:0.8,1");
  EXPECT_EQ(settings.sample.steps, 7);
  EXPECT_EQ(settings.target.network.multipliers.size(), 3);
  EXPECT_EQ(settings.target_schedules, Settings{}.target_schedules);
}

TEST(Spec, BadAdditionsAreRefusedWithTheCause) {
  const auto adding = [](const char* spec) { return [=] { with_method({}, spec); }; };
  EXPECT_THAT(adding("linear+minsnr"), is_refused_with("minsnr", "min-snr"));
  EXPECT_THAT(adding("linear+"), is_refused_with("unknown method"));
  EXPECT_THAT(adding("linear+seed=1"), is_refused_with("seed=1", "whole run"));
  EXPECT_THAT(adding("linear+target.chanels=8"), is_refused_with("target.channels"));
  EXPECT_THAT(adding("linear+guided"), is_refused_with("data.labels"));
  EXPECT_THAT(adding("linear+sample.variance=learned"), is_refused_with("target.learned_variance"));
  EXPECT_THAT(adding("dit+target.dit.heads=5"), is_refused_with("target.dit.heads"));
}

}  // namespace
}  // namespace shape
