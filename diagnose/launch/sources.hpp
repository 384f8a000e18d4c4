#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "diagnose/launch/variables.hpp"
#include "support/json_text.hpp"

/// These read a launch from a script, a command or a configuration. They throw InputErrors that do not name
/// the file, so the caller should add it.
namespace cplab::preflight {

inline constexpr int64_t kMostScriptBytes = 1 << 20;

/// Reads the launch from a shell script, without running anything. If the script has several launches, it
/// takes the last one that sets the CP size.
Settings read_script(std::string_view text, const std::string& source, const Given& given);

/// Reads a command that a shell has already split into words. A single word is taken as a whole command line.
Settings read_command_line(const std::vector<std::string>& words, const Given& given);

/// Reads a YAML or JSON configuration, and resolves its ${interpolations}.
Settings read_config(const Json& config, const std::string& source, const Given& given);

}  // namespace cplab::preflight
