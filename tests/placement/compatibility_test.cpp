#include "device/compatibility.hpp"

#include <gmock/gmock.h>

namespace shape::device {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Optional;

const CudaBuild kBuild{13020, "75-real,80-real,90a-real,100-real,120"};

TEST(InitialisationError, NamesTheDriverVersionAndTheRequiredVersion) {
  EXPECT_EQ(describe_initialisation_error("insufficient driver", 12040, kBuild),
            "the NVIDIA driver supports CUDA 12.4, but this build requires a driver for CUDA 13.0 "
            "or later");
  EXPECT_THAT(describe_initialisation_error("insufficient driver", 0, kBuild),
              AllOf(HasSubstr("no NVIDIA driver"), HasSubstr("CUDA 13.0")));
}

TEST(InitialisationError, KeepsTheCudaErrorIfTheDriverIsSufficient) {
  EXPECT_THAT(
      describe_initialisation_error("device is busy", 13010, kBuild),
      AllOf(HasSubstr("device is busy"), HasSubstr("CUDA 13.1"), HasSubstr("CUDA 13.0 or later")));
}

TEST(ArchitectureError, AcceptsMachineCodeOfTheSameMajorVersionOnAnOlderDriver) {
  for (const int capability : {75, 80, 86, 89, 90, 100, 103, 120, 121}) {
    EXPECT_EQ(find_architecture_error("GPU", capability, 13000, kBuild), std::nullopt)
        << capability;
  }
}

TEST(ArchitectureError, NamesTheCapabilityAndTheCompiledOnes) {
  EXPECT_THAT(find_architecture_error("Tesla V100", 70, 13020, kBuild),
              Optional(HasSubstr("the Tesla V100 has compute capability 7.0, but this build has "
                                 "kernels for 7.5, 8.0, 9.0a, 10.0, 12.0+PTX. Rebuild")));
  for (const int capability : {91, 110}) {
    EXPECT_NE(find_architecture_error("GPU", capability, 13020, kBuild), std::nullopt)
        << capability;
  }
}

TEST(ArchitectureError, PtxRequiresADriverAsRecentAsTheCompiler) {
  EXPECT_EQ(find_architecture_error("GPU", 130, 13020, kBuild), std::nullopt);
  EXPECT_THAT(find_architecture_error("GPU", 130, 13000, kBuild),
              Optional(AllOf(HasSubstr("driver for CUDA 13.2"), HasSubstr("supports CUDA 13.0"))));
  EXPECT_NE(find_architecture_error("GPU", 90, 13000, {13020, "90-virtual"}), std::nullopt);
}

TEST(ArchitectureError, AcceptsAnArchitectureThatIsNotANumber) {
  EXPECT_EQ(find_architecture_error("GPU", 90, 13000, {13000, "native"}), std::nullopt);
}

}  // namespace
}  // namespace shape::device
