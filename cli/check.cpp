#include "diagnose/launch/check.hpp"

#include "cli/command.hpp"
#include "cli/engine_loader.hpp"
#include "cli/flags.hpp"
#include "cli/launch_flags.hpp"
#include "support/error.hpp"
#include "support/limits.hpp"

namespace cplab::cli {

Action check_command(CLI::App& app, Common& common) {
  struct Flags {
    LaunchFlags launch;
    CheckRequest request;
    bool runs = false;
    std::optional<int64_t> world_size;
    std::optional<preflight::Framework> framework;
  };
  const auto flags = std::make_shared<Flags>();
  app.footer("To check a launch command, write it after --.");
  app.option_defaults()->group("Launch");
  flags->launch.declare(app, common.output.inputs);
  add_number(app, "--world-size", flags->world_size, {1, limits::kWorldSize},
             "The number of ranks, if the launch does not give it");
  add_flag_value(app, "--framework", "NAME",
                 "The framework, if it cannot be told from the launch: megatron-lm, nemo, megatron-bridge, "
                 "ms-swift, verl or predict_evo2",
                 [flags](const std::string& text) {
                   flags->framework = parse_name<preflight::Framework>("--framework", text);
                 });
  add_flag_value(app, "--data", "FILE",
                 "Also check each record of this FASTA file, JSONL file or list of lengths",
                 [flags, &inputs = common.output.inputs](const std::string& path) {
                   flags->request.data = inputs.emplace_back(path);
                 });
  add_number(app, "--max-records", flags->request.most_records, {0, limits::kSamples},
             "The most records to list for each rule that they break (default: 1000)");
  app.add_flag("--run", flags->runs,
               "Also run one step at the launch's sizes on a tiny model; this needs the engine");
  app.add_flag("--strict", flags->request.is_strict,
               "Exit 1 on a warning too, or on anything that could not be checked");

  return [flags, &command = common.passed_on](Report& report) {
    if (command.empty() && flags->launch.is_empty()) {
      throw InputError(
          "check has no launch to read.",
          "Give --script, --config, or a command after --, such as -- --context-parallel-size 2.");
    }
    preflight::Settings& settings = flags->request.settings = flags->launch.read(command);
    if (settings.values.empty() && settings.framework == preflight::Framework::unknown) {
      throw InputError("the launch has no setting that cplab knows.",
                       settings.remarks.empty()
                           ? "It reads Megatron-LM, NeMo, Megatron-Bridge, ms-swift, verl and predict_evo2."
                           : settings.remarks.front());
    }
    settings.framework = flags->framework.value_or(settings.framework);
    if (flags->world_size)
      settings.set(preflight::Key::world_size,
                   {{std::to_string(*flags->world_size)}, "--world-size", "", INT32_MAX});
    if (flags->runs) {
      load_engine();
      flags->request.run = run_scenario_in_engine;
    }
    check_launch(flags->request, report);
  };
}

}  // namespace cplab::cli
