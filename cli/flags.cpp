#include "cli/flags.hpp"

#include <cstdlib>

#include "kernels/simd/dispatch.hpp"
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

void add_one_of(CLI::App& app, const std::string& flag, std::string& target, const Names& choices,
                const std::string& help) {
  add_flag_value(app, flag, "NAME", help, [=, &target](const std::string& text) {
    target = choices[parse_choice(flag, text, choices)];
  });
}

}  // namespace

CLI::Option* add_flag_value(CLI::App& app, const std::string& flag, const std::string& type,
                            const std::string& help, const std::function<void(const std::string&)>& take) {
  return app.add_option_function<std::string>(flag, take, help)->type_name(type);
}

CLI::Option* add_flag_list(CLI::App& app, const std::string& flag, const std::string& type,
                           const std::string& help, const std::function<void(const std::string&)>& take) {
  const auto join = [take](const std::vector<std::string>& words) {
    std::string text;
    for (const std::string& word : words) text += (text.empty() || text.ends_with(',') ? "" : ",") + word;
    take(text);
  };
  return app.add_option_function<std::vector<std::string>>(flag, join, help)->option_text(type);
}

void RankFlags::declare(CLI::App& app) {
  app.option_defaults()->group("Ranks");
  add_one_of(app, "--transport", transport_, {"threads", "nccl", "mpi", "solo"},
             "What ranks are; this build has threads");
  add_one_of(app, "--device", device_, {"cpu", "cuda"}, "Where they compute; this build has cpu");
  add_number(app, "--threads-per-rank", launch.threads_per_rank, {1, 1024},
             "Compute threads of each rank (default: 1)");
  add_number(app, "--seed", seed, {0, INT64_MAX},
             "Of the weights and inputs (default: 0, or the case's own)");
  add_flag_value(app, "--timeout", "SECONDS", "The longest that a rank waits for the others (default: 600)",
                 [this](const std::string& text) { launch.timeout_seconds = parse_timeout(text); });
  app.add_flag("--fail-on-skip", fail_on_skip, "Exit 1 if anything is skipped");
}

void RankFlags::begin(Report& report) const {
  Json& environment = report.environment();
  environment["seed"] = seed.value_or(0);
  environment["transport"] = transport_;
  environment["device"] = device_;
  environment["threads_per_rank"] = launch.threads_per_rank;
  environment["hardware"]["simd"] = simd::active().name;
  if (device_ != "cpu") throw MachineError("this build of cplab has no CUDA support. Use --device cpu.");
  if (transport_ != "threads") {
    throw MachineError(
        fmt::format("this build of cplab has no {} transport. Use --transport threads.", transport_));
  }
}

}  // namespace cplab::cli
