#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "diagnose/launch/variables.hpp"
#include "support/json_text.hpp"

/// The three ways in which a launch is written down. Errors are InputErrors that leave naming a file to the
/// caller.
namespace cplab::preflight {

inline constexpr int64_t kMostScriptBytes = 1 << 20;

/// The launch in a shell script, which is read and never run. Of several, it is the last that sets the CP
/// size.
Settings read_script(std::string_view text, const std::string& source, const Given& given);

/// A command that a shell has already cut into words. A single word is a whole command line.
Settings read_command_line(const std::vector<std::string>& words, const Given& given);

/// A YAML or JSON configuration, with its ${interpolations}.
Settings read_config(const Json& config, const std::string& source, const Given& given);

}  // namespace cplab::preflight
