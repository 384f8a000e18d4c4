#include "verify/subjects/verify.hpp"

#include "cli/engine/commands.hpp"
#include "cli/engine/subject_flags.hpp"
#include "cli/flags.hpp"
#include "support/input_file.hpp"

namespace cplab::cli {
namespace {

struct VerifyFlags {
  SubjectFlags subject;
  subjects::Verification request;
  DeviceKind device = DeviceKind::cpu;
  std::optional<std::string> known;
  std::optional<std::string> save_known;
};

void declare_trials(CLI::App& app, VerifyFlags& flags, std::vector<std::string>& inputs) {
  subjects::Verification& request = flags.request;
  app.option_defaults()->group("Trials");
  auto* cp = add_flag_list(
      app, "--cp", "N,...",
      "The CP sizes to try (default: 2,3,4, and for sharding also those of the built-in cases)",
      [&](const std::string& text) {
        for (const int64_t size : parse_sizes("--cp", text))
          request.shapes.cps.push_back(
              static_cast<int>(check_range("--cp", size, 1, subjects::TrialSpec::kMostProcesses)));
      });
  auto* count = add_number(app, "--count", request.shapes.draws, {0, limits::kDraws},
                           "How many random shapes to try on each of the subject's functions (default: 24)");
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
  app.option_defaults()->group("What fails the run");
  add_flag_value(app, "--known", "FILE", "Accept the failures in this list or earlier report",
                 [&](const std::string& path) { flags.known = inputs.emplace_back(path); });
  add_flag_value(app, "--save-known", "FILE", "Write this run's failures as a list for --known",
                 [&](const std::string& path) { flags.save_known = path; });
  app.add_flag("--fail-on-skip", request.fail_on_skip, "Exit 1 if anything is unsupported or skipped");
}

void run(VerifyFlags& flags, Output& output, Report& report) {
  subjects::Verification& request = flags.request;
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

Action verify_command(CLI::App& app, Common& common, Ranks& /*ranks*/) {
  const auto flags = std::make_shared<VerifyFlags>();
  subjects::SubjectOptions& options = flags->subject.options;
  flags->subject.declare(app, common.output.inputs);
  add_flag_value(app, "--timeout", "SECONDS", "The longest that the subject may take to answer (default: 60)",
                 [&](const std::string& text) { options.timeout_seconds = parse_timeout(text); });
  add_choice(app, "--device", flags->device);
  add_number(app, "--threads-per-rank", options.threads_per_rank, {1, 1024},
             "The OMP_NUM_THREADS of each of the subject's processes (default: 1)");
  declare_trials(app, *flags, common.output.inputs);
  app.footer("To time a subject's operators beside cplab's own, give --subject to bench.");
  return [flags, &output = common.output](Report& report) { run(*flags, output, report); };
}

}  // namespace cplab::cli
