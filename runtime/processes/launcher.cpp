#include "runtime/processes/launcher.hpp"

#include <fmt/format.h>

#include <array>
#include <cstdlib>

#include "support/error.hpp"
#include "support/limits.hpp"
#include "support/text.hpp"

namespace cplab::processes {
namespace {

struct Spelling {
  const char* launcher;
  const char* rank;
  const char* size;
  const char* local_rank;
};

// A batch script has SLURM_PROCID and SLURM_NTASKS too; only what srun starts has the step's count.
constexpr auto kSpellings = std::to_array<Spelling>({
    {"torchrun", "RANK", "WORLD_SIZE", "LOCAL_RANK"},
    {"mpirun", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK"},
    {"srun", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID"},
});

constexpr int kDefaultPort = 29500;

int64_t number_in(const Variables& variables, const std::string& name, int64_t low, int64_t high) {
  return check_range(name, parse_size(name, variables(name).value_or("0")), low, high);
}

/// Returns the first host of a Slurm host list: "gpu[03-05,9]-ib,login" gives "gpu03-ib".
std::string first_host(std::string_view list) {
  std::string host;
  while (!list.empty() && list.front() != ',') {
    if (list.front() != '[') {
      host += list.front();
      list.remove_prefix(1);
      continue;
    }
    host += list.substr(1, list.find_first_of("-,]") - 1);
    list.remove_prefix(std::min(list.find(']'), list.size() - 1) + 1);
  }
  return host;
}

std::string store_host(const Launcher& launcher, const Variables& variables) {
  if (const auto given = variables("MASTER_ADDR")) return *given;
  if (launcher.size == 1 || variables("OMPI_COMM_WORLD_LOCAL_SIZE") == std::to_string(launcher.size))
    return "127.0.0.1";
  if (const auto hosts = variables("SLURM_STEP_NODELIST"); hosts && launcher.name == "srun")
    return first_host(*hosts);
  throw InputError(fmt::format("MASTER_ADDR is not set, so {}'s {} processes cannot find each other.",
                               launcher.name, launcher.size),
                   "Set it to the host of rank 0, as in mpirun -x MASTER_ADDR=node1.");
}

int store_port(const Launcher& launcher, const Variables& variables) {
  if (variables("MASTER_PORT")) return static_cast<int>(number_in(variables, "MASTER_PORT", 1, UINT16_MAX));
  if (launcher.name != "srun") return kDefaultPort;  // Under mpirun, only some ranks may have a step.
  // Jobs and steps that share a node need different ports, or they would join each other's store.
  const auto id = [&](const char* name) { return number_in(variables, name, 0, UINT32_MAX); };
  return static_cast<int>(20'000 + (101 * id("SLURM_JOB_ID") + id("SLURM_STEP_ID")) % 9'001);
}

}  // namespace

std::optional<std::string> environment_variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value != nullptr && *value != '\0' ? std::optional<std::string>(value) : std::nullopt;
}

std::optional<Launcher> find_launcher(const Variables& variables) {
  for (const Spelling& spelling : kSpellings) {
    if (!variables(spelling.rank) || !variables(spelling.size)) continue;
    const int64_t size = number_in(variables, spelling.size, 1, limits::kWorldSize);
    return Launcher{spelling.launcher, static_cast<int>(number_in(variables, spelling.rank, 0, size - 1)),
                    static_cast<int>(size),
                    static_cast<int>(number_in(variables, spelling.local_rank, 0, size - 1))};
  }
  return std::nullopt;
}

StoreAddress find_store(const Launcher& launcher, const Variables& variables) {
  return {.host = store_host(launcher, variables),
          .port = store_port(launcher, variables),
          .is_hosted = variables("TORCHELASTIC_USE_AGENT_STORE") == "True",
          .attempt = variables("TORCHELASTIC_RESTART_COUNT").value_or("0")};
}

}  // namespace cplab::processes
