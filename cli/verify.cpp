#include "cli/verify.hpp"

#include <fmt/format.h>

#include "cli/flags.hpp"
#include "cli/subject_flags.hpp"
#include "reports/output_file.hpp"
#include "support/error.hpp"
#include "support/input_file.hpp"

namespace cplab::cli {
namespace {

struct VerifyFlags {
  SubjectFlags subject;
  subjects::Verification request;
  DeviceKind device = DeviceKind::cpu;
  std::optional<std::string> known;
  std::optional<std::string> save_known;
  std::optional<std::string> save;
};

void declare_trials(CLI::App& app, VerifyFlags& flags, std::vector<std::string>& inputs) {
  subjects::Verification& request = flags.request;
  app.option_defaults()->group("Trials");
  auto* cp = add_flag_list(app, "--cp", "N,...",
                           "The CP sizes to try (default: 2,4 for a step and otherwise 2,3,4, and for "
                           "sharding also those of the built-in cases)",
                           [&](const std::string& text) {
                             for (const int64_t size : parse_sizes("--cp", text))
                               request.shapes.cps.push_back(static_cast<int>(
                                   check_range("--cp", size, 1, subjects::TrialSpec::kMostProcesses)));
                           });
  auto* count = add_number(app, "--count", request.shapes.draws, {0, limits::kDraws},
                           "How many random shapes to try on each of the subject's functions (default: 24, "
                           "and 0 for a built-in trainer)");
  add_number(app, "--seed", request.shapes.seed, {0, INT64_MAX},
             "The random seed of the shapes and the inputs (default: 0)");
  app.add_option(
         "--trial", request.trials,
         "Run only this trial, given by its name or by a shape such as cp:2/rows:1003; may be repeated")
      ->option_text("NAME")
      ->allow_extra_args(false)
      ->excludes(cp, count);
  app.add_flag_callback(
      "--no-shrink", [&] { request.shrinks = false; }, "Do not reduce a failure to its smallest shape");
  add_flag_value(app, "--save", "PATH",
                 "For each wrong training step, write a script that shows it without cplab: in this folder, "
                 "or as this .py file",
                 [&](const std::string& path) { flags.save = path; });
  app.option_defaults()->group("What fails the run");
  add_flag_value(app, "--known", "FILE", "Accept the failures in this list or earlier report",
                 [&](const std::string& path) { flags.known = inputs.emplace_back(path); });
  add_flag_value(app, "--save-known", "FILE", "Write this run's failures as a list for --known",
                 [&](const std::string& path) { flags.save_known = path; });
  app.add_flag("--fail-on-skip", request.fail_on_skip, "Exit 1 if anything is unsupported or skipped");
}

/// Returns what saves the scripts of --save. If `target` is a Python file, the first script goes there and
/// any others beside it. Otherwise it is their folder.
auto script_saver(const std::filesystem::path& target, Output& output) {
  const bool is_file = target.extension() == ".py";
  if (is_file) output.reserve("--save", target);
  if (!is_file) require_writable(target / "script.py");
  return [=, &output, count = 0](const std::string& name, const std::string& script) mutable {
    std::filesystem::path path = target;
    if (!is_file || ++count > 1) {
      path = is_file ? target.parent_path() / fmt::format("{}-{}.py", target.stem().string(), name)
                     : target / (name + ".py");
      output.reserve("--save", path);
    }
    output.save(path, script);
    return path.string();
  };
}

void run_verification(VerifyFlags& flags, Output& output, Report& report) {
  subjects::Verification& request = flags.request;
  for (const std::string& trial : request.trials) {
    if (const auto offer = subjects::offer_in(trial)) flags.subject.options.offers.push_back(*offer);
  }
  if (flags.save) request.save = script_saver(*flags.save, output);
  flags.subject.options.device = name_of(flags.device);
  const subjects::SubjectOptions options = flags.subject.complete();
  if (flags.save_known) output.reserve("--save-known", *flags.save_known);
  if (flags.known)
    request.known = reading(*flags.known, [&] { return subjects::Known::parse(read_text(*flags.known)); });
  request.offers = flags.subject.offers;
  request.quiet = output.quiet;
  request.rerun = flags.subject.words();
  request.rerun.insert(request.rerun.begin(), {"cplab", "verify"});
  if (flags.device != DeviceKind::cpu)
    request.rerun.insert(request.rerun.end(), {"--device", options.device});
  if (request.shapes.seed != 0)
    request.rerun.insert(request.rerun.end(), {"--seed", std::to_string(request.shapes.seed)});

  report.describe({{"seed", request.shapes.seed}, {"device", options.device}});
  if (request.fail_on_skip) report.describe({{"fail_on_skip", true}});
  subjects::Subject subject(options);
  const bool has_started = subjects::verify(subject, request, report);
  if (!flags.save_known) return;
  if (!has_started) return note("--save-known writes nothing, since the subject did not start.");
  output.save(*flags.save_known, subjects::known_text(report.to_json()));
}

}  // namespace

Action verify_command(CLI::App& app, Common& common, const subjects::TensorTrialRunner& run_tensor_trial) {
  const auto flags = std::make_shared<VerifyFlags>();
  flags->request.run_tensor_trial = run_tensor_trial;
  subjects::SubjectOptions& options = flags->subject.options;
  flags->subject.declare(app, common.output.inputs);
  add_flag_value(app, "--model", "MODEL",
                 "The model of a built-in training step, which is shrunk: a config.json or its folder, a "
                 "model type such as llama, or a name on the Hugging Face Hub",
                 [&, &inputs = common.output.inputs](const std::string& text) {
                   if (trim(text).empty())
                     throw InputError("--model is empty.",
                                      "Give a config.json, a model type or a name on the Hub.");
                   inputs.push_back(options.model = text);
                 });
  add_flag_value(app, "--timeout", "SECONDS", "The longest that the subject may take to answer (default: 60)",
                 [&](const std::string& text) { options.timeout_seconds = parse_timeout(text); });
  add_choice(app, "--device", flags->device);
  add_number(app, "--threads-per-rank", options.threads_per_rank, {1, 1024},
             "The OMP_NUM_THREADS of each of the subject's processes (default: 1)");
  declare_trials(app, *flags, common.output.inputs);
  app.footer("To time a subject's operators beside cplab's own, give --subject to bench.");
  return [flags, &output = common.output](Report& report) { run_verification(*flags, output, report); };
}

}  // namespace cplab::cli
