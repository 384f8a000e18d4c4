#include "cli/ranks.hpp"

#include <cstdlib>

#include "bench/limits.hpp"
#include "cli/flags.hpp"
#include "kernels/simd/dispatch.hpp"
#include "runtime/device.hpp"
#include "runtime/processes/launcher.hpp"
#include "support/error.hpp"

namespace cplab::cli {
namespace {

constexpr double kLongestTimeout = 30 * 24 * 3600;

double parse_timeout(const std::string& text) {
  char* end = nullptr;
  const double seconds = std::strtod(text.c_str(), &end);
  if (*end == '\0' && seconds > 0 && seconds <= kLongestTimeout) return seconds;
  throw InputError(fmt::format("--timeout cannot be {}.", quote(text)),
                   "Give seconds, such as 0.5 or 600, up to 30 days.");
}

/// A launcher's variables are only a hint here, so odd ones are no reason to stop.
std::optional<processes::Launcher> launcher_if_sound() {
  try {
    return processes::find_launcher();
  } catch (const InputError&) {
    return std::nullopt;
  }
}

}  // namespace

void Ranks::declare(CLI::App& app) {
  app.option_defaults()->group("Ranks");
  add_flag_value(
      app, "--transport", "NAME", "threads (default), nccl (a process for each GPU) or mpi (CPU processes)",
      [this](const std::string& text) { transport_ = parse_name<TransportKind>("--transport", text); });
  add_flag_value(app, "--device", "NAME", "cpu or cuda (default: cuda under nccl, and else cpu)",
                 [this](const std::string& text) { device_ = parse_name<DeviceKind>("--device", text); });
  add_number(app, "--threads-per-rank", launch.threads_per_rank, {1, 1024},
             "Compute threads of each rank (default: 1)");
  add_number(app, "--seed", seed, {0, INT64_MAX},
             "Of the weights and inputs (default: 0, or the case's own)");
  add_flag_value(app, "--timeout", "SECONDS", "The longest that a rank waits for the others (default: 600)",
                 [this](const std::string& text) { launch.timeout_seconds = parse_timeout(text); });
  app.add_flag("--fail-on-skip", fail_on_skip, "Exit 1 if anything is skipped");
}

void Ranks::join() {
  const bool by_nccl = transport_ == TransportKind::nccl;
  const DeviceKind usual = by_nccl ? DeviceKind::cuda : DeviceKind::cpu;
  if (transport_ == TransportKind::solo)
    throw MachineError("this build of cplab has no solo transport. Use --transport threads.");
  if (transport_ != TransportKind::threads && device_.value_or(usual) != usual) {
    throw InputError(
        fmt::format("--transport {} does not run on --device {}.", name_of(transport_), name_of(*device_)),
        "Use nccl for processes on GPUs, mpi for processes on CPUs, and threads for either.");
  }
  device_ = device_.value_or(usual);

  const auto launcher = launcher_if_sound();
  if (transport_ == TransportKind::threads && launcher && launcher->size > 1 && launcher->rank == 0) {
    note(fmt::format(
        "{} has started {} processes, and each will do the whole job alone. Add --transport nccl or mpi.",
        launcher->name, launcher->size));
  }
  if (transport_ == TransportKind::mpi) cluster_ = join_mpi(launch.timeout_seconds);
  if (by_nccl) cluster_ = join_nccl(launch.timeout_seconds);
  launch.cluster = cluster_.get();
  if (device_ == DeviceKind::cuda) launch.device = &cuda_device(launcher ? launcher->local_rank : 0);
}

bool Ranks::is_first_process() const {
  const auto launcher = launcher_if_sound();
  return transport_ == TransportKind::threads || !launcher || launcher->rank == 0;
}

void Ranks::describe(Report& report) const {
  report.describe({{"seed", seed.value_or(0)},
                   {"transport", name_of(transport_)},
                   {"device", name_of(device_.value())},
                   {"threads_per_rank", launch.threads_per_rank},
                   {"hardware", {{"simd", simd::active().name}}}});
  report.describe(launch.device->describe());
  if (cluster_) {
    cluster_->meet(fmt::format("the start, with --threads-per-rank {} and --memory-limit {}",
                               launch.threads_per_rank,
                               launch.memory_budget ? std::to_string(*launch.memory_budget) : "unset"));
    report.describe(cluster_->describe());
  }
  report.describe(bench::measure_links(launch));
}

}  // namespace cplab::cli
