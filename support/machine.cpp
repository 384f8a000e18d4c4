#include "support/machine.hpp"

#include <fmt/format.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <optional>
#include <sstream>

#include "support/error.hpp"
#include "support/text.hpp"

namespace cplab {
namespace {

/// What follows `key` on the first line of `file` that starts with it.
std::optional<std::string> lookup(const std::filesystem::path& file, std::string_view key = "") {
  std::ifstream stream(file);
  for (std::string line; std::getline(stream, line);) {
    if (line.starts_with(key)) return line.substr(key.size());
  }
  return std::nullopt;
}

std::optional<int64_t> lookup_number(const std::filesystem::path& file, std::string_view key = "") {
  std::istringstream stream(lookup(file, key).value_or(""));
  int64_t number = 0;
  return stream >> number ? std::optional(number) : std::nullopt;
}

/// The folders of this process's control group and of its ancestors. `controller` is empty for cgroup v2. For
/// cgroup v1, where each controller has its own tree, it is that controller's name.
std::vector<std::filesystem::path> control_groups(const std::filesystem::path& root,
                                                  std::string_view controller) {
  std::vector folders{root / "sys/fs/cgroup" / controller};
  const std::string key = fmt::format(":{}:/", controller);
  std::ifstream stream(root / "proc/self/cgroup");
  for (std::string line; std::getline(stream, line);) {
    const size_t found = line.find(key);
    if (found == std::string::npos) continue;
    for (const auto& part : std::filesystem::path(line.substr(found + key.size())))
      folders.push_back(folders.back() / part);
  }
  return folders;
}

std::vector<int>& cores_in_use() {
  static std::vector<int> cores = [] {
    cpu_set_t set;
    if (sched_getaffinity(getpid(), sizeof set, &set) != 0) return std::vector{0};
    std::vector<int> found;
    for (int core = 0; core < CPU_SETSIZE; ++core) {
      if (CPU_ISSET(core, &set)) found.push_back(core);
    }
    std::ranges::stable_partition(found, [](int core) {
      const auto siblings = fmt::format("/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", core);
      return lookup_number(siblings).value_or(core) == core;
    });
    return found;
  }();
  return cores;
}

}  // namespace

const std::vector<int>& usable_cores() {
  return cores_in_use();
}

void keep_to_cores(int count) {
  std::vector<int>& cores = cores_in_use();
  cores.resize(std::min<size_t>(cores.size(), count));
  pin_this_thread(cores);
}

int parallel_capacity() {
  auto capacity = std::ssize(usable_cores());
  for (const std::filesystem::path& folder : control_groups("/", "")) {
    std::ifstream limit(folder / "cpu.max");
    if (int64_t quota = 0, period = 0; limit >> quota >> period)
      capacity = std::clamp<int64_t>(quota / period, 1, capacity);
  }
  return static_cast<int>(capacity);
}

void pin_this_thread(const std::vector<int>& cores) {
  cpu_set_t set;
  CPU_ZERO(&set);
  for (const int core : cores) CPU_SET(core, &set);
  sched_setaffinity(0, sizeof set, &set);  // Where a sandbox forbids this, timings are only noisier.
}

std::string FreeMemory::limit_sentence() const {
  if (limit.empty()) return "";
  return fmt::format(" Memory is limited to {} by {}.", format_bytes(static_cast<double>(limit_bytes)),
                     limit);
}

FreeMemory free_memory(int processes, const std::string& root) {
  const std::filesystem::path proc = std::filesystem::path(root) / "proc";
  const auto available = lookup_number(proc / "meminfo", "MemAvailable:");
  FreeMemory least{available ? *available * 1024 : sysconf(_SC_AVPHYS_PAGES) * sysconf(_SC_PAGESIZE)};
  const auto consider = [&](std::optional<int64_t> limit, int64_t used, int copies, const std::string& name) {
    if (!limit) return;
    const int64_t left = std::max<int64_t>(*limit - used, 0);
    if (left < least.bytes / copies) least = {left * copies, name, *limit};
  };
  // A control group's page cache can be reclaimed, so only its anonymous memory counts as used.
  for (const auto& [controller, limit_file, used_key] :
       {std::array{"", "memory.max", "anon "}, std::array{"memory", "memory.limit_in_bytes", "total_rss "}}) {
    for (const std::filesystem::path& folder : control_groups(root, controller)) {
      consider(lookup_number(folder / limit_file),
               lookup_number(folder / "memory.stat", used_key).value_or(0), 1,
               "the control group's " + (folder / limit_file).string());
    }
  }
  // The first column of /proc/self/limits is the soft limit, in bytes or as the word "unlimited".
  for (const auto& [limit_key, used_key, name] : {std::array{"Max address space", "VmSize:", "ulimit -v"},
                                                  std::array{"Max data size", "VmData:", "ulimit -d"}}) {
    consider(lookup_number(proc / "self/limits", limit_key),
             lookup_number(proc / "self/status", used_key).value_or(0) * 1024, processes, name);
  }
  return least;
}

int64_t free_memory_bytes(int processes) {
  return free_memory(processes).bytes;
}

void require_free_memory(const std::string& what, double bytes, const std::string& remedy, double free) {
  if (bytes <= free) return;
  throw InputError(fmt::format("{} needs about {}, past the limit of {} of free memory.{}", what,
                               format_bytes(bytes), format_bytes(free), free_memory().limit_sentence()),
                   remedy);
}

std::string cpu_name() {
  const std::string line = lookup("/proc/cpuinfo", "model name").value_or(": unknown");
  return std::string(trim(std::string_view(line).substr(line.find(':') + 1)));
}

std::string host_name() {
  return lookup("/proc/sys/kernel/hostname").value_or("unknown");
}

std::string machine_id() {
  return lookup("/proc/sys/kernel/random/boot_id").value_or(host_name());
}

double thread_cpu_seconds() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) * 1e-9;
}

double thread_queued_seconds() {
  double running_nanoseconds = 0;
  double queued_nanoseconds = 0;
  std::ifstream("/proc/thread-self/schedstat") >> running_nanoseconds >> queued_nanoseconds;
  return queued_nanoseconds * 1e-9;
}

double wall_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace cplab
