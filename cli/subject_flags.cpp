#include "cli/subject_flags.hpp"

#include "cli/flags.hpp"
#include "support/error.hpp"

namespace cplab::cli {

void SubjectFlags::declare(CLI::App& app, std::vector<std::string>& inputs) {
  app.option_defaults()->group("Subject");
  auto* name = add_flag_value(app, "--subject", "NAME",
                              fmt::format("The code to test: {}, or a Python file of your own",
                                          fmt::join(subjects::adapter_names(), ", ")),
                              [this, &inputs](const std::string& text) {
                                name_ = text;
                                if (text.ends_with(".py")) inputs.push_back(text);
                              });
  auto* command = add_flag_value(app, "--subject-command", "COMMAND",
                                 "A shell command that starts any program that speaks the subject protocol",
                                 [this](const std::string& text) { command_ = text; });
  command->excludes(name);
  add_flag_value(app, "--python", "PATH", "The interpreter for --subject (default: python3)",
                 [this](const std::string& path) { python_ = path; })
      ->needs(name);
  add_flag_list(app, "--offer", "NAME,...", "Test only these of the subject's functions",
                [this](const std::string& list) {
                  for (const std::string_view one : split(list, ',')) offers.emplace_back(trim(one));
                });
  add_flag_value(app, "--start-timeout", "SECONDS",
                 "The longest that the subject may take to start (default: twice --timeout, and at least 30)",
                 [this](const std::string& text) { options.start_seconds = parse_timeout(text); });
  app.add_flag("--show-output", options.shows_output, "Show what the subject prints, tracebacks included");
}

subjects::SubjectOptions SubjectFlags::complete() const {
  if (!is_given() || trim(name_.value_or(command_.value_or(""))).empty()) {
    throw InputError("there is no subject to run.",
                     fmt::format("Give --subject one of {} or a Python file, or give --subject-command.",
                                 fmt::join(subjects::adapter_names(), ", ")));
  }
  subjects::SubjectOptions whole = options;
  whole.offers.insert(whole.offers.end(), offers.begin(), offers.end());
  whole.command = name_ ? subjects::python_command(python_.value_or("python3"), *name_)
                        : std::vector<std::string>{"/bin/sh", "-c", *command_};
  return whole;
}

std::vector<std::string> SubjectFlags::words() const {
  std::vector<std::string> all{name_ ? "--subject" : "--subject-command",
                               name_.value_or(command_.value_or(""))};
  if (python_) all.insert(all.end(), {"--python", *python_});
  if (!options.model.empty()) all.insert(all.end(), {"--model", options.model});
  return all;
}

}  // namespace cplab::cli
