#include "cluster/watchdog.hpp"

#include <unistd.h>

#include <gtest/gtest.h>

#include "base/health_check.hpp"

namespace shape::cluster {
namespace {

void block_with_failing_health_check() {
  const Watchdog watchdog(0, {"node7"}, /*may_use_mpi=*/false);
  int poll_count = 0;
  const HealthCheck check([&]() -> std::optional<std::string> {
    if (++poll_count < 2) return std::nullopt;
    return "the link is down";
  });
  sleep(60);  // as in a stream synchronisation
}

TEST(WatchdogDeathTest, EndsABlockedProcessWithTheAsynchronousError) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(block_with_failing_health_check(), ::testing::ExitedWithCode(1),
              "error: rank 0 on node7: the link is down");
}

TEST(HealthCheck, IsPolledOnlyDuringItsLifetime) {
  const HealthCheck healthy([] { return std::nullopt; });
  {
    const HealthCheck failing([] { return "the link is down"; });
    EXPECT_EQ(HealthCheck::find_error(), "the link is down");
  }
  EXPECT_EQ(HealthCheck::find_error(), std::nullopt);
}

}  // namespace
}  // namespace shape::cluster
