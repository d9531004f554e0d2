// Ranks on two hosts, which are network namespaces joined by a link that can be cut.
#include "programs/programs.hpp"

namespace shape::testing {
namespace {

class TwoHosts : public Programs {
 protected:
  void SetUp() override {
    // mpirun calls this as it would ssh.
    publish_bytes(folder / "enter", R"(#!/bin/sh
        while [ "${1#-}" != "$1" ]; do shift; done
        host=$1 && shift
        exec ip netns exec "$NAMESPACES-$host" unshare --uts sh -c "hostname $host && $*")");
    succeed(environment_ + R"(set -e; chmod +x enter
        ip netns add $NAMESPACES-near; ip netns add $NAMESPACES-far
        ip -n $NAMESPACES-near link add link0 type veth peer name link0 netns $NAMESPACES-far
        ip -n $NAMESPACES-near address add 10.0.0.1/24 dev link0
        ip -n $NAMESPACES-far address add 10.0.0.2/24 dev link0
        for host in near far; do for link in lo link0; do ip -n $NAMESPACES-$host link set $link up; done; done)");
  }

  void TearDown() override {
    shell(environment_ +
          "for host in near far; do ip netns pids $NAMESPACES-$host | xargs -r kill -KILL; ip "
          "netns delete $NAMESPACES-$host; done");
  }

  std::string on_both(const std::string& arguments) const {
    publish_bytes(folder / "job.sh",
                  "OMPI_MCA_btl=self,tcp exec mpirun --prtemca plm_ssh_agent \"$PWD/enter\" --host "
                  "near,far --bind-to none " +
                      smoke(1, arguments));
    return environment_ + "./enter near sh job.sh";
  }

 private:
  std::string environment_ = fmt::format("export NAMESPACES=shape{}\n", getpid());
};

TEST_F(TwoHosts, FinishASearchAndATargetThroughACutLink) {
  const std::string target =
      "--stage target --set target.schedules=best --set target.steps=200 --set "
      "checkpoint.every_steps=20 --set cluster.silence_seconds=4 --run ";
  succeed(on_both("--stage search --run two"));
  const Result cut = shell(on_both(target + "two") + R"( & job=$!
      while kill -0 $job && [ ! -e two/target/best/seed-42/checkpoint-000000020.h5 ]; do sleep 0.01; done
      ip -n $NAMESPACES-far link set link0 down
      wait $job; status=$?
      while ip netns pids $NAMESPACES-far | grep -q .; do sleep 0.1; done
      ip -n $NAMESPACES-far link set link0 up; exit $status)");
  EXPECT_EQ(cut.status, 137);
  EXPECT_THAT(cut.errors, ::testing::HasSubstr("rank 1 on far died, froze or lost the network"));
  EXPECT_THAT(succeed(on_both(target + "two")), ::testing::HasSubstr("resuming from step"));
  EXPECT_EQ(run("two").costs().back().hosts, "far,near");

  succeed(smoke(2, "--stage search --run one") + " && " + smoke(2, target + "one"));
  EXPECT_EQ(status("two")["search"], status("one")["search"]);
  EXPECT_EQ(results_without_costs("two"), results_without_costs("one"));
}

}  // namespace
}  // namespace shape::testing
