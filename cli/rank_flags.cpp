#include "cli/rank_flags.hpp"

#include "cli/flags.hpp"
#include "support/error.hpp"

namespace cplab::cli {

std::optional<processes::Launcher> launcher_if_sound() {
  try {
    return processes::find_launcher();
  } catch (const InputError&) {
    return std::nullopt;
  }
}

void RankFlags::declare(CLI::App& app) {
  app.option_defaults()->group("Ranks");
  add_flag_value(
      app, "--transport", "NAME",
      "How ranks run: threads (default), nccl (a process for each GPU), mpi (CPU processes) or, for bench, "
      "solo (one rank alone)",
      [this](const std::string& text) { transport = parse_name<TransportKind>("--transport", text); });
  add_flag_value(app, "--device", "NAME",
                 "Where ranks compute: cpu or cuda (default: cuda under nccl, and otherwise cpu)",
                 [this](const std::string& text) { device_ = parse_name<DeviceKind>("--device", text); });
  add_number(app, "--threads-per-rank", threads_per_rank, {1, 1024},
             "The number of compute threads on each rank (default: 1)");
  add_number(app, "--seed", seed, {0, INT64_MAX},
             "The random seed of the weights and inputs (default: 0, or the case's own)");
  add_flag_value(app, "--timeout", "SECONDS", "The longest that a rank waits for the others (default: 600)",
                 [this](const std::string& text) { timeout_seconds = parse_timeout(text); });
  app.add_flag("--fail-on-skip", fail_on_skip, "Exit 1 if anything is skipped");
}

DeviceKind RankFlags::device() const {
  const DeviceKind usual = transport == TransportKind::nccl ? DeviceKind::cuda : DeviceKind::cpu;
  if (in_one_process() || device_.value_or(usual) == usual) return device_.value_or(usual);
  throw InputError(
      fmt::format("--transport {} does not run on --device {}.", name_of(transport), name_of(*device_)),
      "Use nccl for processes on GPUs, mpi for processes on CPUs, and threads for either.");
}

bool RankFlags::is_first_process() const {
  const auto launcher = launcher_if_sound();
  return in_one_process() || !launcher || launcher->rank == 0;
}

void RankFlags::refuse_solo() const {
  if (transport != TransportKind::solo) return;
  throw InputError("a case cannot be judged under --transport solo, where one rank runs on made-up messages.",
                   "Use solo with bench, and threads for cases at any CP size.");
}

std::vector<std::string> RankFlags::command_for(std::vector<std::string> words) const {
  words.insert(words.begin(), "cplab");
  const auto add = [&](const char* flag, const std::string& value) {
    words.insert(words.end(), {flag, value});
  };
  if (transport != TransportKind::threads) add("--transport", name_of(transport));
  if (device() == DeviceKind::cuda) add("--device", "cuda");
  if (threads_per_rank > 1) add("--threads-per-rank", std::to_string(threads_per_rank));
  if (seed) add("--seed", std::to_string(*seed));
  return words;
}

}  // namespace cplab::cli
