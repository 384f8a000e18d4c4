#include "cli/environment.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <ctime>

#include "runtime/machine.hpp"

namespace cplab::cli {

Json describe_environment(const std::vector<std::string>& arguments) {
  return {{"cplab", CPLAB_VERSION},
          {"libtorch", CPLAB_LIBTORCH_VERSION},
          {"cuda", nullptr},
          {"nccl", nullptr},
          {"compiler", CPLAB_COMPILER},
          {"hardware",
           {{"cpu", cpu_name()}, {"cores", parallel_capacity()}, {"free_memory_bytes", free_memory_bytes()}}},
          {"started", fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", fmt::gmtime(std::time(nullptr)))},
          {"arguments", arguments},
          {"seed", nullptr}};
}

std::string version_text() {
  return fmt::format("cplab {} (LibTorch {})", CPLAB_VERSION, CPLAB_LIBTORCH_VERSION);
}

}  // namespace cplab::cli
