#include "cli/ranks.hpp"

#include "bench/limits.hpp"
#include "cli/flags.hpp"
#include "kernels/simd/dispatch.hpp"
#include "runtime/device.hpp"
#include "runtime/processes/launcher.hpp"
#include "support/error.hpp"

namespace cplab::cli {
namespace {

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
      app, "--transport", "NAME",
      "threads (default), nccl (a process for each GPU), mpi (CPU processes) or, for bench, solo (one rank "
      "alone)",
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
  if (!in_one_process() && device_.value_or(usual) != usual) {
    throw InputError(
        fmt::format("--transport {} does not run on --device {}.", name_of(transport_), name_of(*device_)),
        "Use nccl for processes on GPUs, mpi for processes on CPUs, and threads for either.");
  }
  device_ = device_.value_or(usual);

  const auto launcher = launcher_if_sound();
  if (in_one_process() && launcher && launcher->size > 1 && launcher->rank == 0) {
    note(fmt::format(
        "{} has started {} processes, and each will do the whole job alone. Add --transport nccl or mpi.",
        launcher->name, launcher->size));
  }
  if (transport_ == TransportKind::mpi) cluster_ = join_mpi(launch.timeout_seconds);
  if (by_nccl) cluster_ = join_nccl(launch.timeout_seconds);
  launch.cluster = cluster_.get();
  if (transport_ == TransportKind::solo) launch.solo_rank = 0;
  if (device_ == DeviceKind::cuda) launch.device = &cuda_device(launcher ? launcher->local_rank : 0);
}

bool Ranks::is_first_process() const {
  const auto launcher = launcher_if_sound();
  return in_one_process() || !launcher || launcher->rank == 0;
}

void Ranks::refuse_solo() const {
  if (transport_ != TransportKind::solo) return;
  throw InputError("a case cannot be judged under --transport solo, where one rank runs on made-up messages.",
                   "Use solo with bench, and threads for cases at any CP size.");
}

std::vector<std::string> Ranks::command_for(std::vector<std::string> words) const {
  words.insert(words.begin(), "cplab");
  const auto add = [&](const char* flag, const std::string& value) {
    words.insert(words.end(), {flag, value});
  };
  if (transport_ != TransportKind::threads) add("--transport", name_of(transport_));
  if (device_ == DeviceKind::cuda) add("--device", "cuda");
  if (launch.threads_per_rank > 1) add("--threads-per-rank", std::to_string(launch.threads_per_rank));
  if (seed) add("--seed", std::to_string(*seed));
  return words;
}

void Ranks::describe(Report& report) const {
  report.describe({{"seed", seed.value_or(0)},
                   {"transport", name_of(transport_)},
                   {"device", name_of(device_.value())},
                   {"threads_per_rank", launch.threads_per_rank},
                   {"hardware", {{"simd", simd::active().name}}}});
  if (fail_on_skip) report.describe({{"fail_on_skip", true}});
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
