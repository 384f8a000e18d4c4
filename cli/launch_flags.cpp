#include "cli/launch_flags.hpp"

#include "cli/flags.hpp"
#include "diagnose/launch/sources.hpp"
#include "support/error.hpp"
#include "support/input_file.hpp"
#include "support/yaml.hpp"

namespace cplab::cli {

void LaunchFlags::declare(CLI::App& app, std::vector<std::string>& inputs) {
  const auto add = [&](const char* flag, const char* type, const char* help,
                       const std::function<void(const std::string&)>& take) {
    app.add_option_function<std::vector<std::string>>(
           flag, [take](const std::vector<std::string>& values) { std::ranges::for_each(values, take); },
           help)
        ->option_text(type)
        ->allow_extra_args(false);
  };
  add("--script", "FILE", "A shell script that launches the job; it is read, and never run",
      [&](const std::string& path) { scripts_.push_back(inputs.emplace_back(path)); });
  add("--config", "FILE", "A YAML or JSON configuration of the job or of its model; may be repeated",
      [&](const std::string& path) { configs_.push_back(inputs.emplace_back(path)); });
  add("--var", "NAME=VALUE",
      "The value of a variable that the script or the configuration uses; may be repeated",
      [this](const std::string& text) {
        const size_t equals = text.find('=');
        const size_t first = text.starts_with('$') ? 1 : 0;
        if (equals == std::string::npos || equals == first)
          throw InputError(fmt::format("--var is {}, which has no name or no value.", quote(text)),
                           "Write it like --var MAX_LEN=32768.");
        std::string& value = given_[text.substr(first, equals - first)] = text.substr(equals + 1);
        std::erase_if(value, preflight::Variables::is_reserved);
      });
}

preflight::Settings LaunchFlags::read(const std::vector<std::string>& command) const {
  using namespace preflight;
  Settings launch;
  for (const std::string& path : scripts_)
    launch.update(
        reading(path, [&] { return read_script(read_text(path, kMostScriptBytes), path, given_); }));
  if (!command.empty())
    launch.update(reading("the command", [&] { return read_command_line(command, given_); }));

  // An override also reaches whatever a configuration interpolates from its key.
  Given overridden = given_;
  for (const auto& [key, value] : launch.values)
    overridden[value.spelling.substr(value.spelling.find_first_not_of('+'))] = value.word.text;
  Settings settings;
  for (const std::string& path : configs_)
    settings.update(reading(path, [&] { return read_config(read_json_or_yaml(path), path, overridden); }));
  settings.update(launch);
  return settings;
}

}  // namespace cplab::cli
