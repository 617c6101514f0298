#include "base/host_resources.h"

#include "support/catch.h"
#include "support/scratch_folder.h"

namespace ckpt {
namespace {

TEST_CASE("the tightest control group above a process decides its memory and cores") {
  const testing::ScratchFolder root;
  root.write("proc/meminfo", "MemTotal: 4000 kB\nMemAvailable: 1000 kB\n");
  CHECK(available_host_bytes(root.path()) == 1'024'000);
  CHECK_FALSE(core_quota(root.path()));

  SECTION("version 2") {
    root.write("proc/self/cgroup", "0::/job/step\n");
    root.write("sys/fs/cgroup/job/step/memory.max", "max\n");
    root.write("sys/fs/cgroup/job/step/cpu.max", "max 100000\n");
    root.write("sys/fs/cgroup/job/memory.max", "900000\n");
    root.write("sys/fs/cgroup/job/memory.stat", "anon 100000\nfile 700000\nshmem 20000\n");
    root.write("sys/fs/cgroup/job/cpu.max", "250000 100000\n");
    CHECK(available_host_bytes(root.path()) == 780'000);
    CHECK(core_quota(root.path()) == 3);
    root.write("sys/fs/cgroup/job/memory.high", "500000\n");
    CHECK(available_host_bytes(root.path()) == 380'000);
  }

  SECTION("version 1, in a container that sees only its own group") {
    root.write("proc/self/cgroup", "5:cpuset:/other\n4:memory:/pods/a\n3:cpu,cpuacct:/pods/a\n");
    root.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "600000\n");
    root.write("sys/fs/cgroup/memory/memory.stat", "rss 1\ntotal_cache 400000\ntotal_rss 100000\ntotal_shmem 5\n");
    root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "200000\n");
    root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
    CHECK(available_host_bytes(root.path()) == 499'995);
    CHECK(core_quota(root.path()) == 2);
  }
}

}  // namespace
}  // namespace ckpt
