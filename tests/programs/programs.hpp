#pragma once

#include <sys/wait.h>

#include <cstdlib>
#include <string>

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "base/files.hpp"
#include "store/run.hpp"
#include "support/scratch_folder.hpp"

namespace shape::testing {

struct Result {
  int status;
  std::string output;
  std::string errors;
};

/// Types commands as a user would, in a folder of their own.
class Programs : public ::testing::Test {
 protected:
  std::string in_folder(const std::string& command) const {
    return fmt::format("cd '{}' && . '" SHAPE_BUILD_DIR
                       "/env.sh' && export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,sm && {}",
                       folder.path().string(), command);
  }

  Result shell(const std::string& command) const {
    const std::string script = in_folder(fmt::format("{{ {}\n}} >.output 2>.errors", command));
    const int status = std::system(script.c_str());  // NOLINT(bugprone-command-processor)
    return {WEXITSTATUS(status), read_file(folder / ".output"), read_file(folder / ".errors")};
  }

  static std::string launch(int ranks, const std::string& arguments) {
    return fmt::format("{}shape_mpi {}",
                       ranks > 1 ? fmt::format("mpirun --oversubscribe -n {} ", ranks) : "",
                       arguments);
  }

  /// The command for a stage with the smoke settings, on the CPU.
  static std::string smoke(int ranks, const std::string& arguments) {
    return launch(ranks, "--config '" SHAPE_SOURCE_DIR
                         "/configs/smoke.toml' --set device=cpu --set threads=1 " +
                             arguments);
  }

  std::string succeed(const std::string& command) const {
    const Result result = shell(command);
    EXPECT_EQ(result.status, 0) << command << '\n' << result.output << result.errors;
    return result.output;
  }

  template <typename... Parts>
  void expect_exit(int status, const std::string& command, const Parts&... parts) const {
    const Result result = shell(command);
    EXPECT_EQ(result.status, status) << command << '\n' << result.errors;
    EXPECT_THAT(result.errors, ::testing::AllOf(::testing::HasSubstr(parts)...));
  }

  nlohmann::json status(const std::string& name) const {
    return nlohmann::json::parse(succeed("shape status --json " + name));
  }

  nlohmann::json results_without_costs(const std::string& name) const {
    nlohmann::json results = nlohmann::json::parse(succeed("shape results --json " + name));
    results.erase("device_hours");
    return results;
  }

  store::Run run(const std::string& name) const { return store::Run(folder / name); }

  ScratchFolder folder;
};

}  // namespace shape::testing
