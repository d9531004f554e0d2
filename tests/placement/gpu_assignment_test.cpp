#include "cluster/gpu_assignment.hpp"

#include <gtest/gtest.h>

#include "support/scoped_environment.hpp"

namespace shape::cluster {
namespace {

using testing::ScopedEnvironmentVariable;

std::string select_for_rank(const char* visible_devices, int local_rank) {
  const ScopedEnvironmentVariable variable("CUDA_VISIBLE_DEVICES", visible_devices);
  select_mig_slice(local_rank);
  const char* selected = std::getenv("CUDA_VISIBLE_DEVICES");
  return selected ? selected : "unset";
}

TEST(MigSlices, EachRankSeesOnlyItsSlice) {
  EXPECT_EQ(select_for_rank("MIG-a,MIG-b,MIG-c", 0), "MIG-a");
  EXPECT_EQ(select_for_rank("MIG-a,MIG-b,MIG-c", 2), "MIG-c");
  EXPECT_EQ(select_for_rank("MIG-a,MIG-b,MIG-c", 4), "MIG-b");
  EXPECT_EQ(select_for_rank("MIG-b", 3), "MIG-b");
  EXPECT_EQ(select_for_rank("0,MIG-GPU-a/1/0", 0), "0");
}

TEST(MigSlices, WholeGpusStayVisibleForPeerToPeerTransfers) {
  EXPECT_EQ(select_for_rank("0,1,2,3", 1), "0,1,2,3");
  EXPECT_EQ(select_for_rank("GPU-a,GPU-b", 1), "GPU-a,GPU-b");
  EXPECT_EQ(select_for_rank("", 1), "");
  EXPECT_EQ(select_for_rank(nullptr, 1), "unset");
}

TEST(LauncherLocalRank, MpirunOverridesTheInheritedSlurmValue) {
  const ScopedEnvironmentVariable open_mpi("OMPI_COMM_WORLD_LOCAL_RANK", nullptr);
  const ScopedEnvironmentVariable mpich("MPI_LOCALRANKID", nullptr);
  const ScopedEnvironmentVariable slurm("SLURM_LOCALID", nullptr);
  EXPECT_EQ(get_launcher_local_rank(), std::nullopt);
  const ScopedEnvironmentVariable srun("SLURM_LOCALID", "1");
  EXPECT_EQ(get_launcher_local_rank(), 1);
  const ScopedEnvironmentVariable mpirun("OMPI_COMM_WORLD_LOCAL_RANK", "3");
  EXPECT_EQ(get_launcher_local_rank(), 3);
}

TEST(GpuIdentity, DependsOnHostAndPciAddressWithNcclHostIdAsTheHost) {
  const auto get_identity = [](const char* host_id, const char* host, const char* address) {
    const ScopedEnvironmentVariable variable("NCCL_HOSTID", host_id);
    return get_gpu_identity(host, address);
  };
  const char* const address = "0000:17:00.0";
  const std::string identity = get_identity(nullptr, "node1", address);
  EXPECT_EQ(get_identity(nullptr, "node1", address), identity);
  EXPECT_NE(get_identity(nullptr, "node2", address), identity);
  EXPECT_NE(get_identity(nullptr, "node1", "0000:65:00.0"), identity);
  EXPECT_NE(get_identity("a", "node1", address), get_identity("b", "node1", address));
  EXPECT_EQ(get_identity("a", "node1", address), get_identity("a", "node2", address));
}

TEST(CommonPrecision, AutoIsBf16OnlyIfAllGpusSupportIt) {
  EXPECT_EQ(choose_common_precision(Precision::automatic, true), Precision::bf16);
  EXPECT_EQ(choose_common_precision(Precision::automatic, false), Precision::fp16);
  EXPECT_EQ(choose_common_precision(Precision::float32, false), Precision::float32);
  EXPECT_EQ(choose_common_precision(Precision::fp16, true), Precision::fp16);
}

}  // namespace
}  // namespace shape::cluster
