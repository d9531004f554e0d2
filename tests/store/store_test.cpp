#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>

#include <hdf5.h>

#include "base/files.hpp"
#include "store/compatibility.hpp"
#include "store/lease.hpp"
#include "store/run.hpp"
#include "support/refusal.hpp"
#include "support/scoped_environment.hpp"
#include "support/scratch_folder.hpp"

namespace shape::store {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using testing::is_refused_with;

Checkpoint checkpoint_at(int step, int64_t size = 3) {
  const auto arrays = [&](float value) {
    return NamedArrays{{"conv.weight", {{2, size}, std::vector<float>(2 * size, value)}}};
  };
  return {{{{.data = "pixels"}, "cosine", step}, arrays(1), arrays(2)},
          arrays(3),
          arrays(4),
          {uint32_t(step), 5, 512, 6, 0},
          {},
          std::vector<StepRecord>(step, {0.5, 0.25})};
}

class Store : public ::testing::Test {
 protected:
  void save(int step) const { write_checkpoint(target.checkpoint_file(step), checkpoint_at(step)); }

  testing::ScratchFolder folder;
  store::Run run{folder.path()};
  TargetFolder target = run.target("cosine", 42);
};

TEST_F(Store, ASearchComesBackWhole) {
  SearchRecord record;
  record.history = {
      .trials =
          {{{0, "spline:0.1,0.2", {0.1, 0.2}, 42}, 0, search::State::done, {1.5, {1, 2, 3}, 4}},
           {{1, "spline:0.3,0.4", {0.3, 0.4}, 42}, 1, search::State::failed, {.failure = "ça"}}},
      .repeats = {{{0, "spline:0.1,0.2", {0.1, 0.2}, 43}, 2}},
      .finalists = {0},
      .fresh_seeds = {43}};
  write_search(run.search_file(), record);
  const search::History back = run.search()->history;
  ASSERT_EQ(back.trials.size(), 2);
  EXPECT_THAT(back.trials[1].task.theta, ElementsAre(0.3, 0.4));
  EXPECT_EQ(back.trials[0].outcome.scores.paper, 3);
  EXPECT_EQ(back.trials[1].state, search::State::failed);
  EXPECT_EQ(back.trials[1].outcome.failure, "ça");
  EXPECT_TRUE(std::isnan(back.trials[1].outcome.score));
  EXPECT_TRUE(back.baselines.empty());
  EXPECT_THAT(back.repeats.at(0).task.theta, ElementsAre(0.1, 0.2));
  EXPECT_THAT(back.fresh_seeds, ElementsAre(43));
}

TEST_F(Store, ACheckpointComesBackWhole) {
  save(7);
  const Checkpoint back = target.recover_checkpoint().value();
  EXPECT_THAT(back.ema.at("conv.weight").shape, ElementsAre(2, 3));
  EXPECT_THAT(back.second_moment.at("conv.weight").values, ::testing::Each(4));
  EXPECT_EQ(back.counters.step, 7);
  EXPECT_EQ(back.counters.updates, 5);
  EXPECT_EQ(back.counters.loss_scale, 512);
  EXPECT_EQ(back.counters.steps_at_scale, 6);
  EXPECT_EQ(back.curve.at(6).gradient_norm, 0.25);
}

TEST_F(Store, ATruncatedCheckpointFallsBackToTheOneBefore) {
  save(10);
  save(20);
  fs::resize_file(target.checkpoint_file(20), fs::file_size(target.checkpoint_file(20)) / 2);
  EXPECT_EQ(target.header()->step, 10);
  EXPECT_EQ(target.recover_checkpoint()->header.step, 10);
  EXPECT_TRUE(exists(target.checkpoint_file(20) += ".damaged"));
}

TEST_F(Store, KeepsTheLastTwoCheckpointsAndTheHalfwayOne) {
  for (int step = 10; step <= 100; step += 10) {
    save(step);
    target.prune_checkpoints({50});
  }
  for (int step = 10; step <= 100; step += 10) {
    EXPECT_EQ(exists(target.checkpoint_file(step)), step == 50 || step >= 90) << step;
  }
}

TEST_F(Store, ANewerFormatIsRefusedAndLeftAlone) {
  save(10);
  const hid_t file = H5Fopen(target.checkpoint_file(10).c_str(), H5F_ACC_RDWR, H5P_DEFAULT);
  const hid_t version = H5Aopen(file, "format_version", H5P_DEFAULT);
  const int newer = kFormatVersion + 1;
  H5Awrite(version, H5T_NATIVE_INT, &newer);
  H5Aclose(version);
  H5Fclose(file);
  EXPECT_THAT([&] { target.recover_checkpoint(); }, is_refused_with("format_version 2"));
  EXPECT_TRUE(exists(target.checkpoint_file(10)));
}

TEST_F(Store, AFailedWriteIsReportedAndLosesNothing) {
  save(10);
  const auto write_past_the_limit = [&] {
    std::signal(SIGXFSZ, SIG_IGN);
    const rlimit limit{100'000, 100'000};
    setrlimit(RLIMIT_FSIZE, &limit);
    try {
      write_checkpoint(target.checkpoint_file(10), checkpoint_at(10, 100'000));
    } catch (...) {
      std::exit(report_current_exception());
    }
  };
  EXPECT_EXIT(write_past_the_limit(), ::testing::ExitedWithCode(1), "cannot write .*too large");
  EXPECT_THAT(target.recover_checkpoint()->ema.at("conv.weight").shape, ElementsAre(2, 3));
}

TEST_F(Store, AWriteThatFailsAtAnyByteIsReportedAndTheNextOneWorks) {
  const auto write_samples_file = [&] {
    write_samples(folder / "samples.h5", {}, 20,
                  [] { return images::ImageSet{5, 16, 16, 3, std::vector<uint8_t>(3840, 7)}; });
  };
  const auto fail_everywhere = [&](const std::filesystem::path& file,
                                   const std::function<void()>& write) {
    std::signal(SIGXFSZ, SIG_IGN);
    write();
    const uintmax_t size = file_size(file);
    for (rlimit limit{0, RLIM_INFINITY}; limit.rlim_cur < size; limit.rlim_cur += 509) {
      setrlimit(RLIMIT_FSIZE, &limit);
      try {
        write();
        std::exit(1);
      } catch (const Error&) {
        continue;
      }
    }
    const rlimit none{RLIM_INFINITY, RLIM_INFINITY};
    setrlimit(RLIMIT_FSIZE, &none);
    write();
    // Unlike a full disk, the limit also keeps HDF5 from closing a file in memory, so it leaks
    // them.
    std::_Exit(0);
  };
  EXPECT_EXIT(fail_everywhere(target.checkpoint_file(9), [&] { save(9); }),
              ::testing::ExitedWithCode(0), "");
  EXPECT_EXIT(fail_everywhere(folder / "samples.h5", write_samples_file),
              ::testing::ExitedWithCode(0), "");
  EXPECT_EQ(target.recover_checkpoint()->header.step, 9);
  EXPECT_THAT(read_samples(folder / "samples.h5", 0, 20).pixels, ::testing::Each(7));
}

TEST_F(Store, RefusesWhatWouldMakeATargetWrong) {
  save(10);
  const auto with = [&](const std::string& assignment, const std::string& data) {
    return [=, this] { store::require_compatible(run, {resolve({}, {{}, {assignment}}), data}); };
  };
  EXPECT_THAT(with("target.batch=64", ""), is_refused_with("target.batch", "64", "128"));
  EXPECT_THAT(with("target.steps=9", ""), is_refused_with("target.steps", "9", "10"));
  EXPECT_THAT(with("data.path=/new", "other"), is_refused_with("data.path", "/new", "cifar10"));
  EXPECT_NO_THROW(with("data.path=/new", "pixels")());
}

using StoreDeathTest = Store;

// In a child process, because a failed close leaves the HDF5 library in an undefined state.
TEST_F(StoreDeathTest, AQuotaErrorAtSyncOrCloseIsReportedAndPublishesNothing) {
  const auto save_with_fault = [&](const char* call) {
    const testing::ScopedEnvironmentVariable fault("SHAPE_INJECTED_FAULT", call);
    try {
      save(1);
    } catch (const Error&) {
      std::_Exit(report_current_exception());
    }
  };
  for (const char* call : {"fsync", "close"}) {
    EXPECT_EXIT(save_with_fault(call), ::testing::ExitedWithCode(1),
                "cannot write .*checkpoint-000000001.h5: Disk quota exceeded")
        << call;
    EXPECT_TRUE(fs::is_empty(target.path())) << call;
  }
}

TEST_F(Store, OneJobWritesAtATime) {
  {
    const Lease first(folder.path(), "stage search");
    EXPECT_THAT(Lease::holders(folder.path()), ElementsAre(HasSubstr("stage search")));
    EXPECT_THAT([&] { const Lease second(folder.path(), ""); }, is_refused_with("another job"));
    first.require_held();
  }
  EXPECT_THAT(Lease::holders(folder.path()), ElementsAre());
}

TEST_F(Store, PartsAreWrittenSideBySideButNotBesideTheWhole) {
  const auto claim = [&](const char* part) {
    return [=, this] { const Lease lease(folder.path(), "", part); };
  };
  {
    const Lease first(folder.path(), "one", "target/spline:0.1,0.2/seed-1");
    const Lease second(folder.path(), "two", "search");
    EXPECT_EQ(Lease::holders(folder.path()).size(), 2);
    EXPECT_THAT(claim("search"), is_refused_with("two"));
    EXPECT_THAT(claim("target/spline:0.1,0.2/seed-1"), is_refused_with("one"));
    EXPECT_THAT(claim(""), is_refused_with("another job"));
    first.require_held();
  }
  const Lease whole(folder.path(), "everything");
  EXPECT_THAT(claim("search"), is_refused_with("everything"));
}

TEST_F(Store, ALeaseCutShortByACrashIsNobodys) {
  publish_bytes(folder / ".lease-3", "");
  EXPECT_NO_THROW(Lease(folder.path(), "heir"));
}

TEST_F(Store, AKilledJobLosesItsLeaseAtOnce) {
  const auto hold_and_die = [&] {
    const Lease lease(folder.path(), "doomed");
    std::raise(SIGKILL);
  };
  EXPECT_EXIT(hold_and_die(), ::testing::KilledBySignal(SIGKILL), "");
  ASSERT_TRUE(exists(folder / ".lease-1"));
  EXPECT_NO_THROW(Lease(folder.path(), "heir"));
}

TEST_F(Store, ALeaseOnAnotherHostIsHeldWhileItsHeartbeatChangesWhateverItsClock) {
  using namespace std::chrono_literals;
  const fs::path file = folder / ".lease-4";
  for (const std::chrono::hours clock_offset : {-24h, 24h}) {
    publish_bytes(file, "elsewhere\n1 1\nremote job\n");
    const auto send_heartbeat = [&] {
      fs::last_write_time(file, fs::file_time_type::clock::now() + clock_offset);
    };
    send_heartbeat();
    {
      const std::jthread remote_job([&](const std::stop_token& stop) {
        for (; !stop.stop_requested(); std::this_thread::sleep_for(10ms)) send_heartbeat();
      });
      EXPECT_THAT(Lease::holders(folder.path(), 60s), ElementsAre("remote job"));
      EXPECT_THAT([&] { const Lease lease(folder.path(), ""); }, is_refused_with("remote job"));
    }
    EXPECT_THAT(Lease::holders(folder.path(), 1s), ElementsAre());
    const Lease successor(folder.path(), "", "", 1s);
    EXPECT_FALSE(exists(file));
  }
}

TEST_F(Store, AHolderDetectsThatItsLeaseWasTakenOver) {
  const Lease lease(folder.path(), "");
  fs::rename(folder / ".lease-1", folder / ".lease-2");
  EXPECT_THROW(lease.require_held(), Error);
}

}  // namespace
}  // namespace shape::store
