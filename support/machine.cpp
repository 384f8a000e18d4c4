#include "support/machine.hpp"

#include <fmt/format.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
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

/// The folders of this process's control group and its ancestors.
std::vector<std::filesystem::path> control_groups() {
  std::vector<std::filesystem::path> folders{"/sys/fs/cgroup"};
  for (const auto& part : std::filesystem::path(lookup("/proc/self/cgroup", "0::/").value_or(""))) {
    folders.push_back(folders.back() / part);
  }
  return folders;
}

/// The least room under any of their memory limits.
int64_t room_in_control_group() {
  int64_t room = INT64_MAX;
  const auto consider = [&](const std::filesystem::path& folder, const char* limit_file,
                            const char* used_key) {
    if (const auto limit = lookup_number(folder / limit_file)) {
      room = std::min(room, *limit - lookup_number(folder / "memory.stat", used_key).value_or(0));
    }
  };
  consider("/sys/fs/cgroup/memory", "memory.limit_in_bytes", "total_rss ");
  for (const std::filesystem::path& folder : control_groups()) consider(folder, "memory.max", "anon ");
  return room;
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
  for (const std::filesystem::path& folder : control_groups()) {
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

int64_t free_memory_bytes() {
  const auto available = lookup_number("/proc/meminfo", "MemAvailable:");
  const int64_t bytes = available ? *available * 1024 : sysconf(_SC_AVPHYS_PAGES) * sysconf(_SC_PAGESIZE);
  return std::min(bytes, room_in_control_group());
}

void require_free_memory(const std::string& what, double bytes, const std::string& remedy, double free) {
  if (bytes <= free) return;
  throw InputError(fmt::format("{} needs about {}, past the limit of {} of free memory.", what,
                               format_bytes(bytes), format_bytes(free)),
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

double wall_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace cplab
