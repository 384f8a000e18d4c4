#include "support/machine.hpp"

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <map>

#include "tests/helpers.hpp"

namespace cplab {
namespace {

using testing::EndsWith;
using testing::FieldsAre;

/// The free memory of a made-up machine with 1,024,000 bytes available, and these files in /proc and /sys.
FreeMemory free_memory_with(std::map<std::string, std::string> files, int processes = 1) {
  const auto root = std::filesystem::path(testing::TempDir()) / ("machine-" + std::to_string(getpid()));
  files.emplace("proc/meminfo", "MemTotal: 2000 kB\nMemAvailable: 1000 kB\n");
  files.emplace("proc/self/status", "VmSize:\t 100 kB\nVmData:\t 10 kB\n");
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  }
  FreeMemory free = free_memory(processes, root);
  std::filesystem::remove_all(root);
  return free;
}

TEST(FreeMemory, ALimitAboveTheMachinesMemoryIsNotNamed) {
  const FreeMemory free =
      free_memory_with({{"proc/self/limits", "Max address space  9000000  unlimited  bytes\n"},
                        {"sys/fs/cgroup/memory.max", "max\n"}});
  EXPECT_EQ(free.bytes, 1'024'000);
  EXPECT_EQ(free.limit_sentence(), "");
}

TEST(FreeMemory, AUlimitCountsWhatIsMappedAndAppliesToEachProcess) {
  const std::string space =
      "Max data size  unlimited  unlimited  bytes\nMax address space  204800  unlimited  bytes\n";
  EXPECT_THAT(free_memory_with({{"proc/self/limits", space}}), FieldsAre(102'400, "ulimit -v", 204'800));
  EXPECT_THAT(free_memory_with({{"proc/self/limits", space}}, 4), FieldsAre(409'600, "ulimit -v", 204'800));
  EXPECT_THAT(free_memory_with({{"proc/self/limits", "Max data size  20480  unlimited  bytes\n"}}),
              FieldsAre(10'240, "ulimit -d", 20'480));
}

TEST(FreeMemory, TheTightestControlGroupIsNamedInEitherVersion) {
  EXPECT_THAT(free_memory_with({{"proc/self/cgroup", "0::/job/step\n"},
                                {"sys/fs/cgroup/job/memory.max", "5000\n"},
                                {"sys/fs/cgroup/job/memory.stat", "anon 1000\nfile 3000\n"},
                                {"sys/fs/cgroup/job/step/memory.max", "max\n"}}),
              FieldsAre(4000, EndsWith("/job/memory.max"), 5000));
  EXPECT_THAT(free_memory_with({{"proc/self/cgroup", "5:cpu:/other\n4:memory:/slurm/job\n0::/\n"},
                                {"sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n"},
                                {"sys/fs/cgroup/memory/slurm/job/memory.limit_in_bytes", "5000\n"},
                                {"sys/fs/cgroup/memory/slurm/job/memory.stat", "rss 1\ntotal_rss 2000\n"}}),
              FieldsAre(3000, EndsWith("/slurm/job/memory.limit_in_bytes"), 5000));
}

}  // namespace
}  // namespace cplab
