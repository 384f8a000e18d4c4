#include "cli/environment.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <ctime>

#include "cli/build_info.hpp"
#include "cli/engine_manifest.hpp"
#include "support/machine.hpp"

namespace cplab::cli {

Json describe_environment(const std::vector<std::string>& arguments) {
  const std::optional<EngineManifest> engine = find_engine();
  return {{"cplab", build_info().version},
          {"libtorch", engine ? engine->torch_version : "none"},
          {"cuda", nullptr},
          {"nccl", nullptr},
          {"compiler", build_info().compiler},
          {"hardware",
           {{"cpu", cpu_name()}, {"cores", parallel_capacity()}, {"free_memory_bytes", free_memory_bytes()}}},
          {"started", fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", fmt::gmtime(std::time(nullptr)))},
          {"arguments", arguments},
          {"seed", nullptr}};
}

std::string version_text() {
  const std::optional<EngineManifest> engine = find_engine();
  return fmt::format("cplab {} ({})", build_info().version,
                     engine ? "LibTorch " + engine->torch_version : "no engine");
}

}  // namespace cplab::cli
